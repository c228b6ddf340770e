"""Reads `<name>.line.geojson`, which holds what a plan cannot: towers, wires and their ids."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from line.files import Validated, parse_as, read_json
from line.model import MAX_ID_BYTES, Line, Span, Tower

FORMAT_VERSION = 1
MAX_FEATURES = 20_000
MAX_SPAN_M = 6000
_REMEDY = "docs/formats.md describes the line file"


class _Point(Validated):
    type: Literal["Point"]
    coordinates: list[float] = Field(min_length=2, max_length=3)


class _LineString(Validated):
    type: Literal["LineString"]


class _Feature(Validated):
    geometry: Annotated[_Point | _LineString, Field(discriminator="type")]
    properties: dict[str, object]


class _File(Validated):
    type: Literal["FeatureCollection"]
    spanwatch_line_version: int = FORMAT_VERSION  # GIS programs drop this member when they save
    features: list[_Feature] = Field(max_length=MAX_FEATURES)


class _SpanProperties(Validated):
    start: str = Field(alias="from")
    end: str = Field(alias="to")
    sag_m: float = Field(ge=0, le=200)


def line_path_for(plan: Path) -> Path:
    return plan.with_suffix(".line.geojson")


def read_line(path: Path) -> Line:
    file = parse_as(_File, read_json(path), str(path), _REMEDY)
    if file.spanwatch_line_version != FORMAT_VERSION:
        raise ValueError(f"{path}: version {file.spanwatch_line_version} needs a newer Spanwatch.")
    placed = [(f"{path}, feature {n}", feature) for n, feature in enumerate(file.features, 1)]

    towers: dict[str, Tower] = {}
    for place, feature in placed:
        if isinstance(feature.geometry, _Point):
            longitude, latitude = feature.geometry.coordinates[:2]
            fields = {**feature.properties, "latitude_deg": latitude, "longitude_deg": longitude}
            tower = parse_as(Tower, fields, place, _REMEDY)
            if tower.id in towers:
                raise ValueError(f"{place}: tower id {tower.id!r} is used twice. Rename one.")
            if len(tower.id.encode()) > MAX_ID_BYTES:
                raise ValueError(f"{place}: the id is over {MAX_ID_BYTES} bytes. Shorten it.")
            towers[tower.id] = tower
    if not towers:
        raise ValueError(f"{path}: has no towers. Give each tower as a Point feature.")

    placed_spans = [
        (place, _read_span(feature, towers, place))
        for place, feature in placed
        if isinstance(feature.geometry, _LineString)
    ]
    line = Line(tuple(towers.values()), tuple(span for _, span in placed_spans))
    for place, span in placed_spans:
        east, north, _ = line.feet_enu_m[span.end.id] - line.feet_enu_m[span.start.id]
        if not 1 <= (length_m := abs(complex(east, north))) <= MAX_SPAN_M:
            raise ValueError(
                f"{place}: span {span.id} is {length_m:.0f} m long, outside 1 to {MAX_SPAN_M} m. "
                "Check its towers' coordinates: longitude comes first."
            )
    return line


def _read_span(feature: _Feature, towers: dict[str, Tower], place: str) -> Span:
    span = parse_as(_SpanProperties, feature.properties, place, _REMEDY)
    for name in (span.start, span.end):
        if name not in towers:
            raise ValueError(f"{place}: no tower has the id {name!r}. Correct the span's ends.")
    start, end = towers[span.start], towers[span.end]
    if len(start.attachments) != len(end.attachments):
        raise ValueError(
            f"{place}: towers {start.id} and {end.id} hold different numbers of wires. "
            "List the same wires, in the same order, on both."
        )
    return Span(start, end, span.sag_m)
