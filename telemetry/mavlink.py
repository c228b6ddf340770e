"""Our messages inside MAVLink, and the log of a MAVLink link."""

import struct
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from telemetry.messages import MAX_BYTES

PAYLOAD_TYPE = 0xD357  # TUNNEL types above 32767 are free for local use
_TUNNEL_OVERHEAD_BYTES = 17
_TEXT_OVERHEAD_BYTES = 13
_SHORTEST_GAP_S = 0.02  # PX4 drops most of a burst
_STAMP = struct.Struct(">Q")

Packet = Any  # pymavlink's message classes carry no types
SendFields = Callable[[str, dict[str, Any]], None]


def new_parser(system: int = 0, component: int = 0) -> Any:
    parser = mavlink.MAVLink(None, system, component)
    parser.robust_parsing = True
    return parser


def tunnel_fields(payload: bytes, target_system: int) -> dict[str, Any]:
    """PX4 forwards a message to component 0 whether or not it has heard the receiver."""
    return {
        "target_system": target_system,
        "target_component": 0,
        "payload_type": PAYLOAD_TYPE,
        "payload_length": len(payload),
        "payload": list(payload.ljust(MAX_BYTES, b"\0")),
    }


def tunnel_payload(packet: Packet) -> bytes | None:
    if packet.get_type() == "TUNNEL" and packet.payload_type == PAYLOAD_TYPE:
        return bytes(packet.payload[: packet.payload_length])
    return None


class MavlinkLink:
    """The aircraft's end. It borrows the connection to the autopilot, which forwards for it."""

    def __init__(self, send_fields: SendFields, bytes_per_s: float) -> None:
        self._send_fields, self._bytes_per_s = send_fields, bytes_per_s
        self._inbox: deque[bytes] = deque(maxlen=1000)

    def offer(self, packet: Packet) -> None:
        if (payload := tunnel_payload(packet)) is not None:
            self._inbox.append(payload)

    def receive(self) -> list[bytes]:
        return [self._inbox.popleft() for _ in range(len(self._inbox))]

    def send(self, payload: bytes) -> float:
        self._send_fields("TUNNEL", tunnel_fields(payload, target_system=0))
        return self._rest_s(len(payload) + _TUNNEL_OVERHEAD_BYTES)

    def announce(self, text: str) -> float:
        fields = {"severity": mavlink.MAV_SEVERITY_WARNING, "text": text, "id": 0, "chunk_seq": 0}
        self._send_fields("STATUSTEXT", fields)
        return self._rest_s(len(text.encode()) + _TEXT_OVERHEAD_BYTES)

    def _rest_s(self, sent_bytes: int) -> float:
        return max(sent_bytes / self._bytes_per_s, _SHORTEST_GAP_S)


def tlog_entry(unix_s: float, packet: bytes) -> bytes:
    return _STAMP.pack(round(unix_s * 1e6)) + packet


def read_tlog(path: Path) -> Iterator[tuple[float, bytes]]:
    """Each entry's time and packet. An entry cut short by a power loss ends the log."""
    data, at = path.read_bytes(), 0
    while len(head := data[at + 8 : at + 11]) == 3:
        is_v2, length, is_signed = head[0] == 0xFD, head[1], head[2] & 1
        end = at + 8 + length + (12 + 13 * is_signed if is_v2 else 8)
        if end > len(data):
            return
        yield _STAMP.unpack_from(data, at)[0] / 1e6, data[at + 8 : end]
        at = end
