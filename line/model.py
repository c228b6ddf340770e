"""Towers, and the wires that sag between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from line.files import Validated
from line.geodesy import Array, LocalFrame, heading_enu, points_along
from line.terrain import Terrain

Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
_Height = Annotated[float, Field(gt=0, le=400)]

MAX_ID_BYTES = 45  # so that a span's two ids fit in one alert
SHIELD_SAG_SHARE = 0.8


class Attachment(Validated):
    """Where a wire is held: along the cross-arm from the tower's axis, and above its foot."""

    offset_m: float = Field(ge=-50, le=50)
    height_agl_m: _Height
    kind: Annotated[
        Literal["conductor", "shield"], BeforeValidator(lambda kind: str(kind).strip().lower())
    ] = "conductor"


class Tower(Validated):
    id: str = Field(min_length=1)
    latitude_deg: Latitude
    longitude_deg: Longitude
    ground_amsl_m: float = Field(ge=-500, le=9000)
    height_m: _Height
    arm_north_deg: float
    insulator_m: float = Field(ge=0, le=15)
    attachments: tuple[Attachment, ...] = Field(min_length=1, max_length=30)

    @property
    def half_width_m(self) -> float:
        return max(abs(held.offset_m) for held in self.attachments)

    @property
    def reach_m(self) -> float:
        """From the axis to the arms' tips or the legs, whichever is further."""
        return max(0.15 * self.height_m, self.half_width_m)

    @property
    def arms(self) -> list[tuple[float, float, float]]:
        """Per cross-arm: its lowest and highest offset, and its height above the foot."""
        offsets: dict[float, list[float]] = {}
        for held in self.attachments:
            if held.kind == "conductor":
                offsets.setdefault(held.height_agl_m, [0.0]).append(held.offset_m)
        return [(min(at), max(at), height + self.insulator_m) for height, at in offsets.items()]


@dataclass(frozen=True)
class Span:
    """The nth wire joins the nth attachments of the two towers."""

    start: Tower
    end: Tower
    sag_m: float

    @property
    def id(self) -> str:
        return f"{self.start.id}-{self.end.id}"


@dataclass(frozen=True)
class Wire:
    """A parabola, which is within centimetres of the catenary at a power line's sag."""

    span: Span
    kind: str
    start_enu_m: Array
    end_enu_m: Array
    sag_m: float

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(self.end_enu_m - self.start_enu_m))

    def at(self, fraction: Array | float) -> Array:
        t = np.asarray(fraction)[..., None]
        droop = 4 * self.sag_m * t * (1 - t) * np.array([0, 0, 1.0])
        return np.asarray(self.start_enu_m + t * (self.end_enu_m - self.start_enu_m) - droop)

    def points(self, spacing_m: float) -> Array:
        return self.at(np.linspace(0, 1, int(self.length_m / spacing_m) + 2))


@dataclass(frozen=True)
class Crossing:
    """Something else to keep clear of: a wall from the ground up to a path, or a column."""

    name: str
    tops_lat_lon_amsl: tuple[tuple[float, float, float], ...]
    radius_m: float


@dataclass(frozen=True)
class Line:
    """The towers and spans to inspect, and what stands around them."""

    towers: tuple[Tower, ...]
    spans: tuple[Span, ...]
    other_towers: tuple[Tower, ...] = ()
    other_spans: tuple[Span, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    terrain: Terrain | None = None
    return_height_m: float | None = None  # the RTL_RETURN_ALT that its plan was made for

    @cached_property
    def with_others(self) -> "Line":
        return Line(self.towers + self.other_towers, self.spans + self.other_spans)

    @cached_property
    def frame(self) -> LocalFrame:
        return LocalFrame(self.towers[0].latitude_deg, self.towers[0].longitude_deg)

    @cached_property
    def feet_enu_m(self) -> dict[str, Array]:
        """Of the other towers too."""
        towers = self.towers + self.other_towers
        places = np.array([(t.latitude_deg, t.longitude_deg, t.ground_amsl_m) for t in towers])
        return dict(zip((t.id for t in towers), self.frame.to_enu(*places.T), strict=True))

    def on_tower(self, tower: Tower, offset_m: float, height_agl_m: float) -> Array:
        sideways = offset_m * heading_enu(tower.arm_north_deg)
        return np.asarray(self.feet_enu_m[tower.id] + sideways + [0, 0, height_agl_m])

    def tower_points(self, tower: Tower, spacing_m: float) -> tuple[Array, Array]:
        """Points up the tower's axis, and points along its cross-arms."""

        def between(one: tuple[float, float], other: tuple[float, float]) -> Array:
            return points_along(self.on_tower(tower, *one), self.on_tower(tower, *other), spacing_m)

        arms = [between((low, height), (high, height)) for low, high, height in tower.arms]
        return between((0, 0), (0, tower.height_m)), np.vstack([np.empty((0, 3)), *arms])

    def head_points(self, tower: Tower) -> Array:
        """What the stills of a tower must show: its top, its arms and where the wires are held."""
        places = [
            (0, tower.height_m),
            *((held.offset_m, held.height_agl_m) for held in tower.attachments),
        ]
        places += [(end, height) for low, high, height in tower.arms for end in (low, 0, high)]
        offsets_m, heights_m = np.transpose(places)[..., None]
        return np.asarray(
            self.feet_enu_m[tower.id]
            + offsets_m * heading_enu(tower.arm_north_deg)
            + heights_m * [0, 0, 1]
        )

    @cached_property
    def wires(self) -> list[Wire]:
        return [
            Wire(
                span,
                one.kind,
                self.on_tower(span.start, one.offset_m, one.height_agl_m),
                self.on_tower(span.end, other.offset_m, other.height_agl_m),
                span.sag_m * (SHIELD_SAG_SHARE if one.kind == "shield" else 1),
            )
            for span in self.spans
            for one, other in zip(span.start.attachments, span.end.attachments, strict=True)
        ]
