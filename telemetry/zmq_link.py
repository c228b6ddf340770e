"""Our messages over ZMQ: the aircraft dials, the ground listens."""

from contextlib import suppress
from typing import Any

import zmq

DEFAULT_URL = "tcp://127.0.0.1:5842"
_MAX_FRAME_BYTES = 4096
_MAX_READ_AT_ONCE = 200


def open_socket(kind: int, url: str) -> "zmq.Socket[bytes]":
    """A ROUTER binds to the URL and a DEALER connects to it."""
    socket: zmq.Socket[Any] = zmq.Context.instance().socket(kind)
    socket.linger, socket.maxmsgsize = 200, _MAX_FRAME_BYTES
    socket.immediate = 1  # the outbox is the queue, so nothing stale waits here for a peer
    socket.heartbeat_ivl, socket.heartbeat_timeout = 1000, 5000
    try:
        (socket.bind if kind == zmq.ROUTER else socket.connect)(url)
    except zmq.ZMQError as error:
        socket.close()
        raise ValueError(
            f"ZMQ address {url!r}: {zmq.strerror(error.errno or 0)}. "
            f"Give a free one such as {DEFAULT_URL}."
        ) from None
    return socket


def waiting_frames(socket: "zmq.Socket[bytes]") -> list[list[bytes]]:
    messages = []
    with suppress(zmq.Again):
        for _ in range(_MAX_READ_AT_ONCE):
            messages.append(socket.recv_multipart(zmq.NOBLOCK))
    return messages


class ZmqLink:
    def __init__(self, url: str) -> None:
        self._socket = open_socket(zmq.DEALER, url)

    def send(self, payload: bytes) -> float:
        with suppress(zmq.Again):
            self._socket.send(payload, zmq.NOBLOCK)
        return 0.0

    def announce(self, text: str) -> None:
        return None

    def receive(self) -> list[bytes]:
        return [frames[-1] for frames in waiting_frames(self._socket)]

    def close(self) -> None:
        self._socket.close()
