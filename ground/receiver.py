"""Receives findings, stores them, and only then acknowledges them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ground.listeners import Listener
from ground.store import GroundStore
from telemetry.messages import TEST_FLIGHT, Ack, Finding, Status, decode, encode

POLL_S = 0.01


@dataclass
class Contact:
    heard_at_s: float
    status: Status | None = None


class Receiver:
    def __init__(self, store: GroundStore, listeners: Sequence[Listener]) -> None:
        self.store, self._listeners = store, listeners
        self.contacts: dict[int, Contact] = {}  # by flight
        self.malformed = 0
        self.tests = 0

    def poll(self) -> list[Finding]:
        """The findings that are new or revised."""
        news = []
        for listener in self._listeners:
            for payload, reply in listener.poll():
                try:
                    message = decode(payload)
                except ValueError:
                    self.malformed += 1
                    continue
                if isinstance(message, Ack):
                    continue
                if isinstance(message, Status) and message.flight == TEST_FLIGHT:
                    self.tests += 1
                    reply(encode(Ack(TEST_FLIGHT, 0, 0)))
                    continue
                contact = self.contacts.setdefault(message.flight, Contact(0))
                contact.heard_at_s = time.monotonic()
                if isinstance(message, Status):
                    contact.status = message
                    reply(encode(Ack(message.flight, 0, 0)))
                else:
                    if self.store.add(message):
                        news.append(message)
                    reply(encode(Ack(message.flight, message.number, message.revision)))
        if news:
            self.store.export()
        return news

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        self.store.close()
