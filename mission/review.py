"""Decides whether a route may be flown, and sums it up."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from line.line_file import line_path_for, read_line
from mission.clearance import Approach, closest_approach
from mission.legs import Leg, item_durations_s, legs_of
from mission.plan_file import read_plan
from mission.route import MOVES, Command, Route
from mission.settings import Limits
from mission.shots import ShotPlan, plan_shots

MAX_LEG_M = 20_000
MAX_ROUTE_M = 300_000
_ENDINGS = (Command.RETURN, Command.LAND)
_WARN_HEIGHT_M = 120
_WARN_SPEED_M_S = 15
_TIGHT_RADIUS_M = 2
_LINE_WITHIN_M = 500


@dataclass(frozen=True)
class Review:
    route: Route
    shots: ShotPlan
    length_m: float
    duration_s: float
    amsl_range_m: tuple[float, float]
    closest: Approach | None  # None where there is no line to measure from
    warnings: list[str]


def load_route(plan: Path, line_file: Path | None = None) -> Route:
    """The plan, with the line file that is given or that stands beside it."""
    route = read_plan(plan)
    line_path = line_file or line_path_for(plan)
    if line_file or line_path.exists():
        return replace(route, line=read_line(line_path), line_path=line_path)
    return route


def review(route: Route, limits: Limits, return_height_m: float = 0) -> Review:
    """Raises ValueError for a route that PX4 would reject, or would accept and crash."""
    _check_order(route)
    _check_heights(route, limits)
    legs = legs_of(route, return_height_m)
    length_m = _checked_length_m(route, legs)
    _check_fence(route)
    shots = plan_shots(route)
    closest = _checked_clearance(route, legs, limits)
    heights_m = [stop[2] for stop in route.stops_enu_m.values()]
    amsl_range_m = float(min(heights_m)), float(max(heights_m))
    warnings = _warnings(route, shots, amsl_range_m[1])
    duration_s = float(item_durations_s(route).sum())
    return Review(route, shots, length_m, duration_s, amsl_range_m, closest, warnings)


def _check_order(route: Route) -> None:
    moves = [item for item in route.items if item.command in (*MOVES, Command.RETURN)]
    if not route.stops_enu_m:
        raise ValueError(
            f"{route.path}: no item has a position, so there is nothing to fly. Add waypoints."
        )
    if moves[0].command in _ENDINGS:
        raise ValueError(f"{moves[0].place}: the flight starts by landing. Put a take-off first.")
    for before, item in pairwise(moves):
        if before.command in _ENDINGS:
            raise ValueError(
                f"{item.place}: comes after the landing or return. Make it another plan."
            )
        if item.command == Command.TAKEOFF:
            raise ValueError(
                f"{item.place}: PX4 rejects a take-off after a waypoint. Move it first."
            )


def _check_heights(route: Route, limits: Limits) -> None:
    """Only the line's towers can show that ground lower than the launch point exists."""
    home = route.home_enu_m
    known_ground = np.array([home, *(route.line.feet_enu_m.values() if route.line else ())])
    for seq, stop in route.stops_enu_m.items():
        item = route.items[seq]
        nearest = np.linalg.norm(known_ground[:, :2] - stop[:2], axis=1).argmin()
        nearest *= item.command != Command.TAKEOFF
        name = (
            f"the foot of tower {route.line.towers[nearest - 1].id}"
            if route.line and nearest
            else "the launch point"
        )
        height_m = stop[2] - known_ground[nearest, 2]
        if item.command != Command.LAND and height_m < limits.lowest_height_m:
            where = f"{-height_m:.0f} m below" if height_m < 0 else f"only {height_m:.1f} m above"
            raise ValueError(
                f"{item.place}: {stop[2]:.0f} m AMSL is {where} {name}, so it may be underground. "
                "Raise it, or correct its altitude mode."
            )
        if height_m > limits.highest_height_m:
            raise ValueError(
                f"{item.place}: {height_m:.0f} m above {name} is over the limit of "
                f"{limits.highest_height_m:g} m. Lower it, or check that an AMSL height is not "
                "marked as relative."
            )


def _checked_length_m(route: Route, legs: list[Leg]) -> float:
    for leg in legs:
        item = route.items[leg.seq]
        # The far side of the earth projects near the origin, so degrees are compared too.
        far_side = item.command in MOVES and (
            abs(item.params[4] - route.home.latitude_deg) > 45
            or 90 < abs(item.params[5] - route.home.longitude_deg) < 270
        )
        if far_side or leg.level_length_m > MAX_LEG_M:
            raise ValueError(
                f"{item.place}: over {MAX_LEG_M // 1000} km from the point before it. Check its "
                "latitude and longitude, and the launch point's."
            )
    length_m = sum(float(np.linalg.norm(leg.end_enu_m - leg.start_enu_m)) for leg in legs)
    if length_m > MAX_ROUTE_M:
        raise ValueError(
            f"{route.path}: longer than {MAX_ROUTE_M // 1000} km. Split it into several flights."
        )
    return length_m


def _check_fence(route: Route) -> None:
    """PX4 wants every point inside all inclusion zones and outside all exclusion zones."""
    points = {f"{route.path}, launch point": route.home_enu_m}
    points |= {route.items[seq].place: stop for seq, stop in route.stops_enu_m.items()}
    for number, zone in enumerate(route.fence, 1):
        latitudes, longitudes = np.transpose(zone.vertices_lat_lon)
        outline = route.frame.to_enu(latitudes, longitudes, 0.0)[:, :2].astype(np.float32)
        for place, (east, north, _) in points.items():
            if zone.radius_m:
                inside = np.hypot(*(outline[0] - [east, north])) <= zone.radius_m
            else:
                inside = cv2.pointPolygonTest(outline, (east, north), False) >= 0
            if inside != zone.inclusion:
                where = "outside inclusion" if zone.inclusion else "inside exclusion"
                raise ValueError(f"{place}: lies {where} zone {number} of the fence. Move either.")


def _checked_clearance(route: Route, legs: list[Leg], limits: Limits) -> Approach | None:
    if route.line is None:
        return None
    closest = closest_approach(legs, route.line)
    if closest.distance_m > _LINE_WITHIN_M:
        raise ValueError(
            f"{route.path}: never comes within {_LINE_WITHIN_M} m of its line. Check that the line "
            "file belongs to this plan, and that it gives longitude first."
        )
    if closest.distance_m < limits.clearance_m:
        raise ValueError(
            f"{route.items[closest.seq].place}: the way there passes {closest.distance_m:.1f} m "
            f"from {closest.obstacle}, inside the clearance of {limits.clearance_m:g} m. Move it."
        )
    return closest


def _warnings(route: Route, shots: ShotPlan, highest_amsl_m: float) -> list[str]:
    commands = [item.command for item in route.items]
    height_m = highest_amsl_m - route.home.altitude_amsl_m
    speeds = [item.param(2) for item in route.items if item.command == Command.CHANGE_SPEED]
    aims = [c for c in commands if c in (Command.GIMBAL_PITCH_YAW, Command.GIMBAL_CONFIGURE)]
    possible = {
        "It takes no photos, so nothing will be inspected.": not shots.expected,
        "It has no take-off item. PX4 will climb to the first waypoint's height.": (
            Command.TAKEOFF not in commands
        ),
        "It has no landing or return. The aircraft will hover at the last waypoint.": (
            not set(_ENDINGS) & set(commands)
        ),
        f"It climbs to {height_m:.0f} m above the launch point.": height_m > _WARN_HEIGHT_M,
        f"It asks for {max(speeds, default=0):g} m/s.": max(speeds, default=0) > _WARN_SPEED_M_S,
        "PX4 ignores a gimbal pitch and yaw item that no gimbal configure item precedes.": (
            aims[:1] == [Command.GIMBAL_PITCH_YAW]
        ),
        f"A waypoint has no hold and an acceptance radius under {_TIGHT_RADIUS_M} m. PX4 1.18 can "
        "miss it and creep on past it without end. Give it a hold.": any(
            item.command == Command.WAYPOINT
            and 0 < item.param(2) < _TIGHT_RADIUS_M
            and not item.param(1)
            for item in route.items
        ),
        "Video items are passed to PX4, but no video is inspected.": Command.START_VIDEO
        in commands,
    }
    return [*route.warnings, *(text for text, applies in possible.items() if applies)]
