"""What a flight has inspected, tower by tower and metre by metre, and why not the rest."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from line.geodesy import Array
from line.line_file import feature_of
from line.model import Line, Wire
from mission.geotag import view_of
from telemetry.record import Photo
from telemetry.storage import write_whole

FILE_NAME = "coverage.geojson"
_NO_PHOTO = "no photo shows it"
_COARSE, _FEW_WIRES = "too far for the camera to resolve", "the detector did not see every wire"
_FAULTY = "its photo is "
_TOLERATED = 0.05
_TOWER_COARSER = 3  # nests and debris are far larger than strands
_IN_VIEW_M = 3  # a wire of which this much is in the picture should have been seen
_BLAME_M = 45
_REACH_M = 150


@dataclass(frozen=True)
class Coverage:
    """A reason is the empty string where the place is inspected."""

    line: Line
    towers: dict[str, str]
    metres: list[np.ndarray]  # a reason for each metre of each of the line's wires

    @property
    def conductors(self) -> np.ndarray:
        chosen = [
            m
            for wire, m in zip(self.line.wires, self.metres, strict=True)
            if wire.kind == "conductor"
        ]
        return np.hstack([np.empty(0, object), *chosen])

    @property
    def has_failed(self) -> bool:
        """Whether photos that were taken have let the line down. A plan may leave wires out."""
        reasons = self.conductors
        let_down = sum(reason.startswith((_FAULTY, _FEW_WIRES)) for reason in reasons)
        return len(reasons) > 0 and (all(reasons) or let_down > _TOLERATED * len(reasons))

    def _features(self) -> Iterator[dict[str, object]]:
        def status(reason: str) -> dict[str, object]:
            return {"inspected": not reason, "reason": reason or None}

        for tower in self.line.towers:
            yield feature_of(
                [[tower.longitude_deg, tower.latitude_deg]],
                {"asset": tower.id} | status(self.towers[tower.id]),
            )
        for span_id, pairs in groupby(
            zip(self.line.wires, self.metres, strict=True), lambda pair: pair[0].span.id
        ):
            for number, (wire, reasons) in enumerate(pairs, 1):
                starts = np.flatnonzero(np.hstack([True, reasons[1:] != reasons[:-1], True]))
                corners = np.round(self.line.frame.to_lat_lon(wire.at(starts / len(reasons))), 7)[
                    ::-1
                ].T.tolist()
                for n, (first, after) in enumerate(
                    zip(starts.tolist(), starts[1:].tolist(), strict=False)
                ):
                    stretch = {
                        "asset": span_id,
                        "wire": number,
                        "kind": wire.kind,
                        "from_m": first,
                        "to_m": after,
                    }
                    yield feature_of(corners[n : n + 2], stretch | status(reasons[first]))

    def write(self, folder: Path) -> None:
        write_whole(
            folder / FILE_NAME,
            json.dumps({"type": "FeatureCollection", "features": [*self._features()]}).encode(),
        )


def _metres_enu_m(line: Line, wire: Wire) -> Array:
    """As many as the span is long on the map, so that its wires count alike."""
    count = math.ceil(
        math.dist(*(line.feet_enu_m[end.id][:2] for end in (wire.span.start, wire.span.end)))
    )
    return wire.at((np.arange(count) + 0.5) / count)


def coverage_of(
    line: Line, photos: list[Photo], missed_en_m: Mapping[str, list[Array]], pixel_mm: float
) -> Coverage:
    """A place is inspected once a sound photo that the networks have judged resolves it.

    `missed_en_m` gives, by reason, where shots were missed.
    """
    groups = [_metres_enu_m(line, wire) for wire in line.wires] + [
        line.head_points(tower) for tower in line.towers
    ]
    points, group = (
        np.vstack(groups),
        np.repeat(np.arange(len(groups)), [len(each) for each in groups]),
    )
    on_wire = group < len(line.wires)
    on_conductor = np.array(
        [wire.kind == "conductor" for wire in line.wires] + [False] * len(line.towers)
    )[group]
    reasons, tree = np.full(len(points), _NO_PHOTO, object), KDTree(points[:, :2])
    nearest_m = np.full(len(points), _BLAME_M, float)
    for reason, places in missed_en_m.items():
        distances_m = KDTree(places).query(points[:, :2])[0]
        reasons[distances_m < nearest_m], nearest_m = (
            f"not photographed: {reason}",
            np.minimum(nearest_m, distances_m),
        )

    inspected = np.zeros(len(points), bool)
    for photo in photos:
        view = view_of(photo.pose, line.frame)
        near = np.array(tree.query_ball_point(view.position_enu_m[:2], _REACH_M), int)
        inside, pixel_m = view.shows(points[near])
        resolved = pixel_m <= pixel_mm / 1000 * np.where(on_wire[near], 1, _TOWER_COARSER)
        coarse, shown = near[inside & ~resolved], near[inside & resolved]
        reasons[coarse[reasons[coarse] == _NO_PHOTO]] = _COARSE
        if fault := photo.fault:
            reasons[shown] = _FAULTY + fault
            continue
        lengths_m = np.bincount(group[shown[on_conductor[shown]]])
        spans = [line.wires[n].span.id for n in np.flatnonzero(lengths_m >= _IN_VIEW_M)]
        if (photo.wires or 0) < max(map(spans.count, spans), default=0):
            reasons[shown], shown = _FEW_WIRES, shown[~on_wire[shown]]
        inspected[shown] = True
    reasons[inspected] = ""

    parts = np.split(reasons, np.cumsum([len(each) for each in groups])[:-1])
    towers = {
        tower.id: next(filter(None, each), "")
        for tower, each in zip(line.towers, parts[len(line.wires) :], strict=True)
    }
    return Coverage(line, towers, parts[: len(line.wires)])
