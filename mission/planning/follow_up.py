"""What earlier flights have left uninspected."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from line.files import Validated, parse_as, read_json
from line.model import Line
from mission.coverage import FILE_NAME
from mission.folder import holds_flight, stored_route
from mission.planning.itinerary import Wanted


class _Stretch(Validated):
    asset: str
    inspected: bool
    wire: int | None = Field(default=None, ge=1, le=30)
    from_m: int = Field(default=0, ge=0, le=10_000)
    to_m: int = Field(default=0, ge=0, le=10_000)


class _Feature(Validated):
    properties: _Stretch


class _File(Validated):
    features: list[_Feature]


def _stretches(folder: Path) -> list[_Stretch]:
    remedy = f"Run: inspect finish {folder}"
    if not holds_flight(folder) or stored_route(folder).line is None:
        raise ValueError(
            f"{folder}: holds no flight along a line. Give a tower list, or such a folder."
        )
    if not (path := folder / FILE_NAME).exists():
        raise ValueError(f"{path}: missing. {remedy}")
    return [
        feature.properties
        for feature in parse_as(_File, read_json(path), str(path), remedy).features
    ]


def still_wanted(folders: Sequence[Path]) -> tuple[Line, Wanted]:
    """The first flight's line, less whatever any of the flights has inspected."""
    stretches = [each for folder in folders for each in _stretches(folder)]
    line = stored_route(folders[0]).line
    assert line
    if not line.spans or [(s.start, s.end) for s in line.spans] != list(
        zip(line.towers, line.towers[1:], strict=False)
    ):
        raise ValueError(
            f"{folders[0]}: its spans do not join its towers in order. Plan from a tower list."
        )
    towers = {tower.id for tower in line.towers} - {
        s.asset for s in stretches if s.inspected and not s.wire
    }
    metres = {}
    for span in line.spans:
        own = [each for each in stretches if each.wire and each.asset == span.id]
        metres[span.id] = np.ones((30, max((each.to_m for each in own), default=1)), bool)
        for each in own:
            metres[span.id][(each.wire or 0) - 1, each.from_m : each.to_m] &= not each.inspected
    return line, Wanted(towers, metres)
