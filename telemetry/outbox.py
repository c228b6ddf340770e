"""Sends stored findings on every link until the ground acknowledges them on any."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from telemetry.messages import Ack, Finding, Status, decode, encode
from telemetry.record import FlightRecord

_RETRY_S = 1.0
_STATUS_EVERY_S = 2.0


class Link(Protocol):
    """No call may block. Sending gives the seconds for which the link must then rest."""

    def send(self, payload: bytes) -> float: ...

    def announce(self, text: str) -> float | None:
        """Tells the pilot. None where the link does not reach the pilot."""

    def receive(self) -> list[bytes]: ...


@dataclass
class _Sender:
    link: Link
    free_at_s: float = float("-inf")
    status_at_s: float = float("-inf")
    status: Status | None = None
    sent_at_s: dict[tuple[int, int], float] = field(default_factory=dict)


class Outbox:
    def __init__(self, record: FlightRecord, links: Sequence[Link]) -> None:
        self._record = record
        self._senders = [_Sender(link) for link in links]
        self.heard_at_s: float | None = None

    def pump(self, now_s: float, status: Status) -> None:
        """Takes in acknowledgements, then sends at most one message on each rested link."""
        for sender in self._senders:
            for payload in sender.link.receive():
                with suppress(ValueError):
                    if isinstance(ack := decode(payload), Ack) and ack.flight == status.flight:
                        self._record.acknowledge(ack)
                        self.heard_at_s = now_s
        rested = [sender for sender in self._senders if now_s >= sender.free_at_s]
        waiting = self._record.unacknowledged() if rested else []
        for sender in rested:
            sender.free_at_s = now_s + self._send_next(sender, now_s, status, waiting)

    def _send_next(
        self, sender: _Sender, now_s: float, status: Status, waiting: list[Finding]
    ) -> float:
        def last_sent_s(finding: Finding) -> float:
            return sender.sent_at_s.get((finding.number, finding.revision), float("-inf"))

        longest_waiting = min(waiting, key=last_sent_s, default=None)
        changed_phase = sender.status is None or sender.status.phase != status.phase
        if changed_phase or now_s >= sender.status_at_s + _STATUS_EVERY_S:
            sender.status, sender.status_at_s = status, now_s
            return sender.link.send(encode(status))
        if longest_waiting is None or last_sent_s(longest_waiting) > float("-inf"):
            for finding in self._record.unannounced()[:1]:
                if (rest_s := sender.link.announce(finding.status_text())) is not None:
                    self._record.mark_announced(finding)
                    return rest_s
        if longest_waiting is None or now_s < last_sent_s(longest_waiting) + _RETRY_S:
            return 0.0
        sender.sent_at_s[longest_waiting.number, longest_waiting.revision] = now_s
        return sender.link.send(encode(longest_waiting))
