"""Locates a defect from the rays that saw it.

Every point where it could be is weighed by how well it explains the rays. The points lie on the
line's wires and towers or, where the rays miss those or there are none, along the first ray, which
triangulates. The error radius holds 95% of that weight, so it spans two conductors when the photos
cannot tell them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from line.camera import View, attitude
from line.geodesy import Array, LocalFrame
from line.model import Line
from telemetry.record import PhotoPose, StoredDetection

_STEP_M = 0.1
_NEAREST_M, _FARTHEST_M = 3.0, 120.0
_WIRE_ERROR_M, _SAG_ERROR_SHARE = 0.15, 0.15
_ARM_ERROR_M, _BODY_ERROR_M = 0.4, 1.0
_MOST_MISFIT = 12.0  # chi-squared, beyond what the rays' own scatter explains
_QUANTILES = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Sighting:
    pose: PhotoPose
    detection: StoredDetection
    origin_enu_m: Array
    ray_enu: Array
    error_rad: float

    @classmethod
    def of(cls, pose: PhotoPose, detection: StoredDetection, frame: LocalFrame) -> "Sighting":
        view = View(
            frame.to_enu(pose.latitude_deg, pose.longitude_deg, pose.altitude_amsl_m),
            attitude(pose.yaw_north_deg, pose.pitch_deg, pose.roll_deg),
            pose.focal_px,
            (pose.size_wh[0], pose.size_wh[1]),
        )
        left, top, right, bottom = detection.box_xyxy
        size_rad = max(right - left, bottom - top) / pose.focal_px
        error_rad = float(np.hypot(np.radians(pose.aim_error_deg), size_rad / 5))
        x, y = detection.anchor_xy
        return cls(pose, detection, view.position_enu_m, view.ray_enu((x, y)), error_rad)


@dataclass(frozen=True)
class Location:
    position_enu_m: Array
    error_radius_m: float
    asset: str | None  # None where it is not on the line's geometry
    misfit: float


@dataclass(frozen=True)
class _Places:
    points_enu_m: Array
    errors_m: Array  # how far the real thing may be from each modelled point
    assets: list[str | None]


class Locator:
    def __init__(self, line: Line | None) -> None:
        self._line = line

    def locate(self, label: str, sightings: Sequence[Sighting]) -> Location:
        places = self._on_line(label, sightings[0])
        if places.assets:
            location = _weigh(places, sightings)
            if location.misfit < _MOST_MISFIT + 3 * len(sightings):
                return location
        first = sightings[0]
        ranges_m = np.geomspace(_NEAREST_M, _FARTHEST_M, 500)
        points = first.origin_enu_m + ranges_m[:, None] * first.ray_enu
        errors_m = np.hypot(ranges_m * first.error_rad, first.pose.timing_error_m)
        return _weigh(_Places(points, errors_m, [None] * len(points)), sightings)

    def _on_line(self, label: str, sighting: Sighting) -> _Places:
        """The points that this kind of defect can occupy, near the ray."""
        line, origin = self._line, sighting.origin_enu_m
        groups: list[tuple[Array, Array | float, str]] = []
        for wire in line.wires if line and label != "bird_nest" else ():
            if np.linalg.norm(wire.start_enu_m - origin) < _FARTHEST_M + wire.length_m:
                points = wire.points(_STEP_M)
                t = np.linspace(0, 1, len(points))
                errors_m = _WIRE_ERROR_M + _SAG_ERROR_SHARE * wire.sag_m * 4 * t * (1 - t)
                groups.append((points, errors_m, wire.span.id))
        for tower in line.towers if line and label != "broken_strand" else ():
            assert line
            if np.linalg.norm(line.feet_enu_m[tower.id] - origin) < _FARTHEST_M + tower.height_m:
                body, arms = line.tower_points(tower, _STEP_M)
                groups += [(body, _BODY_ERROR_M, tower.id), (arms, _ARM_ERROR_M, tower.id)]

        kept_points, kept_errors, assets = [np.empty((0, 3))], [np.empty(0)], list[str | None]()
        pose = sighting.pose
        slack_m = pose.timing_error_m + max(pose.horizontal_error_m, pose.vertical_error_m)
        for points, errors, asset in groups:
            ranges_m = (points - origin) @ sighting.ray_enu
            misses_m = np.linalg.norm(np.cross(points - origin, sighting.ray_enu), axis=1)
            near = misses_m < 5 * (errors + slack_m + ranges_m * sighting.error_rad)
            near &= (ranges_m > _NEAREST_M) & (ranges_m < _FARTHEST_M)
            kept_points.append(points[near])
            kept_errors.append(np.broadcast_to(errors, near.shape)[near])
            assets += [asset] * int(near.sum())
        return _Places(np.vstack(kept_points), np.hstack(kept_errors), assets)


def are_one_defect(both: Location, one: Location, other: Location) -> bool:
    """Whether one place explains two sets of sightings nearly as well as a place for each."""
    left_the_line = both.asset is None and one.asset is not None and other.asset is not None
    return not left_the_line and both.misfit - one.misfit - other.misfit < _MOST_MISFIT


def _weigh(places: _Places, sightings: Sequence[Sighting]) -> Location:
    """GNSS and model error shift all rays alike, so they are one unknown, solved for each point."""
    pose = sightings[0].pose
    gnss_m = np.array([pose.horizontal_error_m, pose.horizontal_error_m, pose.vertical_error_m])
    shift_variance = places.errors_m[:, None] ** 2 + gnss_m**2
    information = np.eye(3) / shift_variance[:, None]
    pull, misfits = np.zeros_like(places.points_enu_m), np.zeros(len(places.assets))
    for sighting in sightings:
        offsets = places.points_enu_m - sighting.origin_enu_m
        ranges_m = np.maximum(offsets @ sighting.ray_enu, _NEAREST_M)
        misses = offsets - ranges_m[:, None] * sighting.ray_enu
        weight = 1 / ((ranges_m * sighting.error_rad) ** 2 + sighting.pose.timing_error_m**2)
        information += weight[:, None, None] * (
            np.eye(3) - np.outer(sighting.ray_enu, sighting.ray_enu)
        )
        pull += weight[:, None] * misses
        misfits += weight * (misses**2).sum(1)
    misfits -= (pull * np.linalg.solve(information, pull[..., None])[..., 0]).sum(1)
    surprise = misfits + np.linalg.slogdet(information)[1] + np.log(shift_variance).sum(1)
    cumulative = np.cumsum(np.exp((surprise.min() - surprise) / 2))

    likely = np.searchsorted(cumulative, _QUANTILES * cumulative[-1])
    apart_m = np.linalg.norm(
        places.points_enu_m[likely, None] - places.points_enu_m[likely], axis=2
    )
    medoid = apart_m.sum(1).argmin()
    best, asset = likely[medoid], places.assets[likely[medoid]]
    sideways_m = places.errors_m[best] if asset else np.sqrt(shift_variance[best].max())
    radius_m = np.hypot(np.quantile(apart_m[medoid], 0.95), 2.5 * sideways_m)
    return Location(places.points_enu_m[best], float(radius_m), asset, float(misfits.min()))
