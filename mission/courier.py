"""The thread that does the flight's slow chores: alerts, the log, and watching the worker."""

import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mission.worker import Worker
from telemetry.messages import Finding, Phase, Status
from telemetry.outbox import Link, Outbox
from telemetry.record import Counts, FlightRecord, Photo

_PUMP_S = 0.02
_CHORES_S = 0.15


@dataclass(frozen=True)
class Progress:
    phase: Phase
    tower: int = 0  # counted from 1; 0 where the route has no line
    towers: int = 0
    planned: int = 0


class Courier:
    """Other threads set `progress` and read the rest. Each is replaced whole, never changed."""

    def __init__(
        self, folder: Path, worker: Worker, links: Sequence[Link], unlogged: Callable[[], bytes]
    ) -> None:
        self._folder, self._worker, self._links, self._unlogged = folder, worker, links, unlogged
        record = FlightRecord(folder)
        self.progress = Progress(Phase.PREPARING)
        self.counts: Counts = record.counts()
        self.findings: list[Finding] = record.findings()
        self.wanting_another: list[Photo] = []
        self.detector_alive = True
        self.ground_heard_at_s: float | None = None
        self.problem: str | None = None
        self.rounds = 0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[record], daemon=True)
        self._thread.start()

    def _run(self, record: FlightRecord) -> None:
        with closing(record):
            outbox, chores_due_s = Outbox(record, self._links), 0.0
            while True:
                stopping, now_s = self._stop.wait(_PUMP_S), time.monotonic()
                try:
                    if stopping or now_s >= chores_due_s:
                        chores_due_s = now_s + _CHORES_S
                        self._do_chores(record)
                    outbox.pump(now_s, self._status(record.flight))
                    self.ground_heard_at_s = outbox.heard_at_s
                except (OSError, sqlite3.Error) as error:
                    self.problem = f"The flight's folder cannot be written: {error}."
                if stopping:
                    return

    def _do_chores(self, record: FlightRecord) -> None:
        self.counts, self.findings = record.counts(), record.findings()
        self.detector_alive = self._worker.tend(self.counts.photos - self.counts.backlog)
        self.wanting_another = record.wanting_another()
        self.rounds += 1
        with (self._folder / "telemetry.tlog").open("ab") as log:
            log.write(self._unlogged())

    def _status(self, flight: int) -> Status:
        p, c = self.progress, self.counts
        phase = p.phase if self.detector_alive else Phase.NO_DETECTOR
        missed = c.missed + c.unreadable
        return Status(
            flight, phase, p.tower, p.towers, c.photos, p.planned, missed, c.backlog, c.findings
        )

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
