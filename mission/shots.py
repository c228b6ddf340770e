"""The photos that a route plans, worked out from its camera items."""

import math
from dataclasses import dataclass

import numpy as np

from line.geodesy import Array
from mission.legs import Leg, item_durations_s, legs_of
from mission.route import Command, Item, Route

MAX_SHOTS = 100_000
SHORTEST_INTERVAL_S = 0.1
_END_MARGIN_M = 2.0  # PX4 leaves a leg at the acceptance radius, before a trigger this near its end


@dataclass(frozen=True)
class Shot:
    """A photo at a place. Its id is its item's sequence number and its count within that item."""

    id: str
    after_seq: int  # the last item that must be done first
    place_en_m: Array
    leg: Leg | None = None  # for a distance trigger: the leg that passes the place
    spacing_m: float = 0.0


@dataclass(frozen=True)
class Series:
    """Photos at an interval, from one item until another, or until `count` are taken."""

    seq: int
    stop_seq: int
    interval_s: float
    count: float  # infinite where only the stop ends it
    expected: int


@dataclass(frozen=True)
class ShotPlan:
    shots: list[Shot]
    series: list[Series]

    @property
    def expected(self) -> int:
        return len(self.shots) + sum(series.expected for series in self.series)


def _fires_once(item: Item) -> bool:
    return (
        (item.command == Command.START_CAPTURE and item.param(3) == 1)
        or (item.command == Command.DIGICAM_CONTROL and item.param(5) == 1)
        or (item.command == Command.TRIGGER_DISTANCE and item.param(1) <= 0 < item.param(3))
    )


def plan_shots(route: Route) -> ShotPlan:
    legs = [leg for leg in legs_of(route) if route.items[leg.seq].command != Command.RETURN]
    leg_seqs = [leg.seq for leg in legs]
    durations_s = item_durations_s(route)
    shots: list[Shot] = []
    series: list[Series] = []
    here = route.home_enu_m
    for seq, item in enumerate(route.items):
        here = route.stops_enu_m.get(seq, here)
        if _fires_once(item):
            shots.append(Shot(f"{seq}.0", seq, here[:2]))
        elif item.command == Command.TRIGGER_DISTANCE and item.param(1) > 0:
            stop_seq = _next_seq(route, seq, Command.TRIGGER_DISTANCE)
            first, last = np.searchsorted(leg_seqs, [seq, stop_seq])
            along = _distance_shots(route, seq, legs[first:last])
            shots += along or [Shot(f"{seq}.0", seq, here[:2])] * (item.param(3) > 0)
        elif timed := _series(route, seq, durations_s):
            series.append(timed)
        if len(shots) + sum(timed.expected for timed in series) > MAX_SHOTS:
            raise _too_many(item)
    return ShotPlan(shots, series)


def _too_many(item: Item) -> ValueError:
    return ValueError(
        f"{item.place}: the plan takes over {MAX_SHOTS} photos. Space them more widely."
    )


def _next_seq(route: Route, seq: int, *commands: Command) -> int:
    ending = {Command.RETURN, Command.LAND, *commands}
    later = range(seq + 1, len(route.items))
    return next((n for n in later if route.items[n].command in ending), len(route.items))


def _distance_shots(route: Route, seq: int, legs: list[Leg]) -> list[Shot]:
    """One at the start, as PX4 takes, and then one at each spacing along the ground track."""
    spacing_m = route.items[seq].param(1)
    legs = [leg for leg in legs if leg.level_length_m > 0.01]
    if not legs:
        return []
    ends_m = np.cumsum([leg.level_length_m for leg in legs])
    count = max(math.floor((ends_m[-1] - min(_END_MARGIN_M, spacing_m / 2)) / spacing_m), 0) + 1
    if count > MAX_SHOTS:
        raise _too_many(route.items[seq])
    shots = []
    for number in range(count):
        index = int(np.searchsorted(ends_m, number * spacing_m))
        leg = legs[index]
        short_of_end = (ends_m[index] - number * spacing_m) / leg.level_length_m
        place = leg.end_enu_m + short_of_end * (leg.start_enu_m - leg.end_enu_m)
        after_seq = legs[index - 1].seq if index and legs[index - 1].seq < leg.seq else seq
        shots.append(Shot(f"{seq}.{number}", after_seq, place[:2], leg, spacing_m))
    return shots


def _series(route: Route, seq: int, durations_s: Array) -> Series | None:
    item = route.items[seq]
    if item.command == Command.START_CAPTURE:
        interval_s, count = item.param(2), max(round(item.param(3)), 0) or math.inf
        stop_seq = _next_seq(route, seq, Command.START_CAPTURE, Command.STOP_CAPTURE)
    elif item.command == Command.TRIGGER_INTERVAL and item.param(1) > 0:
        interval_s, count = item.param(1) / 1000, math.inf
        stop_seq = _next_seq(route, seq, Command.TRIGGER_INTERVAL)
    else:
        return None
    if interval_s < SHORTEST_INTERVAL_S:
        raise ValueError(
            f"{item.place}: photos {interval_s:g} s apart are too fast. "
            f"Set {SHORTEST_INTERVAL_S} s or more, or take one photo."
        )
    fitting = math.floor(durations_s[seq:stop_seq].sum() / interval_s) + 1
    return Series(seq, stop_seq, interval_s, count, int(min(count, fitting)))
