"""How near a route's straight legs come to the towers and wires."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from line.geodesy import points_along
from line.model import Line
from mission.legs import Leg

_STEP_M = 0.5  # distances between samples overstate the true ones by at most this


@dataclass(frozen=True)
class Approach:
    distance_m: float
    seq: int
    obstacle: str


def closest_approach(legs: list[Leg], line: Line) -> Approach:
    """Never more than the true distance. A tower counts as a column as wide as its cross-arms."""
    path = [points_along(leg.start_enu_m, leg.end_enu_m, _STEP_M) for leg in legs]
    seqs = np.repeat([leg.seq for leg in legs], [len(points) for points in path])
    flown = KDTree(np.vstack(path))
    obstacles = [
        (wire.points(_STEP_M), 0.0, f"a wire of span {wire.span.id}") for wire in line.wires
    ]
    for tower in line.towers:
        reach_m = max(0.15 * tower.height_m, *(abs(held.offset_m) for held in tower.attachments))
        obstacles.append((line.tower_points(tower, _STEP_M)[0], reach_m, f"tower {tower.id}"))

    best = Approach(np.inf, 0, "")
    for points, reach_m, name in obstacles:
        distances_m, indices = flown.query(
            points, distance_upper_bound=best.distance_m + reach_m + _STEP_M
        )
        nearest = distances_m.argmin()
        if (distance_m := max(distances_m[nearest] - reach_m - _STEP_M, 0)) < best.distance_m:
            best = Approach(float(distance_m), int(seqs[indices[nearest]]), name)
    return best
