"""A radio between the autopilot and the ground that loses a share of the packets each way."""

import random
import socket
import threading
from contextlib import suppress


class Radio:
    """The autopilot sends to `port`. What survives goes on to the ground's port, and back."""

    def __init__(self, ground_port: int, loss: float, seed: int) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.settimeout(0.1)
        self.port: int = self._socket.getsockname()[1]
        self._ground, self.loss, self._rng = ("127.0.0.1", ground_port), loss, random.Random(seed)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def _relay(self) -> None:
        aircraft = None
        while not self._stop.is_set():
            with suppress(TimeoutError, ConnectionError):
                data, sender = self._socket.recvfrom(65536)
                aircraft = aircraft if sender == self._ground else sender
                if aircraft and self._rng.random() >= self.loss:
                    self._socket.sendto(data, aircraft if sender == self._ground else self._ground)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._socket.close()


def free_udp_port() -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
