"""The three messages between aircraft and ground, and their bytes."""

import struct
from dataclasses import dataclass
from enum import IntEnum

VERSION = 1
MAX_BYTES = 128  # one MAVLink TUNNEL payload
LABELS = ("broken_strand", "bird_nest", "plastic_debris", "branch")
STATUS_TEXT_BYTES = 50
TEST_FLIGHT = 0  # a status of this flight is preflight's test alert
SILENT_AFTER_S = 7.0  # three statuses, and a little

_HEAD = struct.Struct("<BBI")
_FINDING = struct.Struct("<IHBHiiiIHI")
_ACK = struct.Struct("<IH")
_STATUS = struct.Struct("<BHHIIIII")
_ASSET_BYTES = MAX_BYTES - _HEAD.size - _FINDING.size


class Phase(IntEnum):
    PREPARING = 0
    INSPECTING = 1
    INTERRUPTED = 2
    RETURNING = 3
    PROCESSING = 4
    FINISHED = 5
    NO_AUTOPILOT = 6
    NO_DETECTOR = 7

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Finding:
    """One defect. Later sightings raise `revision`, and the highest revision stands."""

    flight: int
    number: int
    revision: int
    label: str
    score: float
    latitude_deg: float
    longitude_deg: float
    altitude_amsl_m: float
    error_radius_m: float
    sightings: int
    seen_unix_s: int | None
    asset: str | None

    @property
    def id(self) -> str:
        return f"{self.flight:08x}-{self.number}"

    def status_text(self) -> str:
        """A line for the pilot that fits one STATUSTEXT, whatever the asset is called."""
        place = self.asset or f"{self.latitude_deg:.5f},{self.longitude_deg:.5f}"
        text = f"{self.label.replace('_', ' ').capitalize()} #{self.number} at {place}"
        return _fitted(text, STATUS_TEXT_BYTES).decode()


@dataclass(frozen=True)
class Ack:
    flight: int
    number: int
    revision: int


@dataclass(frozen=True)
class Status:
    """Sent regularly, so that the ground can tell a clean line from silence."""

    flight: int
    phase: Phase
    tower: int  # counted from 1; 0 where the route has no line
    towers: int
    photos: int
    planned: int
    missed: int
    backlog: int
    findings: int


Message = Finding | Ack | Status


def _fitted(text: str, limit: int) -> bytes:
    data = text.encode()
    return data if len(data) <= limit else data[: limit - 1].decode(errors="ignore").encode() + b"~"


def encode(message: Message) -> bytes:
    m = message
    if isinstance(m, Ack):
        return _HEAD.pack(VERSION, 2, m.flight) + _ACK.pack(m.number, m.revision)
    if isinstance(m, Status):
        counts = m.photos, m.planned, m.missed, m.backlog, m.findings
        return _HEAD.pack(VERSION, 3, m.flight) + _STATUS.pack(m.phase, m.tower, m.towers, *counts)
    body = _FINDING.pack(
        m.number,
        m.revision,
        LABELS.index(m.label),
        round(m.score * 1000),
        round(m.latitude_deg * 1e7),
        round(m.longitude_deg * 1e7),
        round(m.altitude_amsl_m * 100),
        round(m.error_radius_m * 100),
        m.sightings,
        m.seen_unix_s or 0,
    )
    return _HEAD.pack(VERSION, 1, m.flight) + body + _fitted(m.asset or "", _ASSET_BYTES)


def decode(data: bytes) -> Message:
    """Raises ValueError for anything but a well-formed message of this version."""
    try:
        version, kind, flight = _HEAD.unpack_from(data)
        body = data[_HEAD.size :]
        if version != VERSION or kind not in (1, 2, 3) or len(data) > MAX_BYTES:
            raise ValueError(f"unknown message: version {version}, kind {kind}, {len(data)} bytes")
        if kind == 2:
            return Ack(flight, *_ACK.unpack(body))
        if kind == 3:
            phase, *counts = _STATUS.unpack(body)
            return Status(flight, Phase(phase), *counts)
        number, revision, label, score, lat, lon, alt, radius, sightings, seen = (
            _FINDING.unpack_from(body)
        )
        if score > 1000 or abs(lat) > 90e7 or abs(lon) > 180e7:
            raise ValueError("score or position out of range")
        place = lat / 1e7, lon / 1e7, alt / 100, radius / 100
        asset = body[_FINDING.size :].decode() or None
        return Finding(
            flight,
            number,
            revision,
            LABELS[label],
            score / 1000,
            *place,
            sightings,
            seen or None,
            asset,
        )
    except (struct.error, IndexError) as error:
        raise ValueError(f"malformed message: {error}") from None
