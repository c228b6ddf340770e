"""The straight legs that a route flies."""

from dataclasses import dataclass

import numpy as np

from line.geodesy import Array
from mission.route import DEFAULT_SPEED_M_S, DELAYS, Command, Route

_CLIMB_M_S, _DESCENT_M_S = 1.5, 1.0
_FASTEST_M_S = 12.0  # PX4's MPC_XY_VEL_MAX
_LOWEST_TAKEOFF_M = 2.5  # PX4's MIS_TAKEOFF_ALT


@dataclass(frozen=True)
class Leg:
    seq: int  # the item that it flies to
    start_enu_m: Array
    end_enu_m: Array
    speed_m_s: float

    @property
    def level_length_m(self) -> float:
        return float(np.linalg.norm((self.end_enu_m - self.start_enu_m)[:2]))

    @property
    def duration_s(self) -> float:
        rise_m = float(self.end_enu_m[2] - self.start_enu_m[2])
        return max(
            self.level_length_m / self.speed_m_s, rise_m / _CLIMB_M_S, -rise_m / _DESCENT_M_S
        )


def legs_of(route: Route, return_height_m: float = 0) -> list[Leg]:
    """PX4 takes off straight up. To land or return it flies level, then straight down."""
    legs: list[Leg] = []
    here, speed_m_s = route.home_enu_m, DEFAULT_SPEED_M_S
    for seq, item in enumerate(route.items):
        if item.command == Command.CHANGE_SPEED and item.param(2) > 0:
            speed_m_s = min(item.param(2), _FASTEST_M_S)
        if item.command == Command.RETURN:
            home = route.home_enu_m
            cruise_m = max(here[2], home[2] + return_height_m)
            corners = [_at_height(here, cruise_m), _at_height(home, cruise_m), home]
        elif (stop := route.stops_enu_m.get(seq)) is None:
            continue
        elif item.command == Command.LAND:
            corners = [_at_height(stop, here[2]), _at_height(stop, min(stop[2], here[2]))]
        elif not legs:
            corners = [_at_height(here, max(stop[2], here[2] + _LOWEST_TAKEOFF_M)), stop]
        else:
            corners = [stop]
        for corner in corners:
            legs.append(Leg(seq, here, corner, speed_m_s))
            here = corner
    return legs


def _at_height(point_enu_m: Array, altitude_amsl_m: float) -> Array:
    return np.array([*point_enu_m[:2], altitude_amsl_m])


def item_durations_s(route: Route) -> Array:
    """Travel and hold time of each item, leaving out acceleration."""
    holding = {Command.WAYPOINT, Command.LOITER_TIME, *DELAYS}
    durations = np.array([max(i.param(1), 0) * (i.command in holding) for i in route.items], float)
    for leg in legs_of(route):
        durations[leg.seq] += leg.duration_s
    return durations
