"""Follows a flight to its end: fires its shots, and keeps the crew and the ground informed."""

import asyncio
import time
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mission import launch
from mission.capture import Capture
from mission.courier import Courier, Progress
from mission.feed import Feed, until
from mission.route import Command, Route
from mission.shots import plan_shots
from mission.state import Mode, VehicleState
from mission.triggers import Triggers
from telemetry.messages import Finding, Phase
from telemetry.record import Counts, FlightRecord

_TICK_S = 0.1
_AUTOPILOT_SILENT_S = 3.0
_GIVE_UP_S = 120.0


@dataclass(frozen=True)
class Snapshot:
    progress: Progress
    counts: Counts
    findings: list[Finding]
    battery_percent: int | None
    ground_age_s: float | None
    problem: str | None


class Operator(launch.Crew, Protocol):
    def show(self, snapshot: Snapshot) -> None: ...


@dataclass(frozen=True)
class Outcome:
    counts: Counts
    findings: list[Finding]
    missed: dict[str, str]
    cut_short: str | None = None  # why the mission was not flown to its end


class Watch:
    def __init__(
        self, route: Route, feed: Feed, courier: Courier, operator: Operator, record: FlightRecord
    ) -> None:
        self._route, self._state, self._courier = route, feed.state, courier
        self._operator, self._record = operator, record
        shots = plan_shots(route)
        self._planned = shots.expected
        self.triggers = Triggers(route, shots, (photo.shot for photo in record.photos()))
        record.export_findings()

    def fire(self, capture: Capture) -> None:
        for cue in self.triggers.due(self._state):
            capture.start(cue)

    async def follow(self, capture: Capture) -> str | None:
        """Until the aircraft is down, or hovers at the end. Says why if that is too soon."""
        state = self._state
        lands = any(item.command in (Command.RETURN, Command.LAND) for item in self._route.items)
        while state.armed and (lands or not self.triggers.finished):
            silent_s = time.monotonic() - state.heard_at_s
            if silent_s > _GIVE_UP_S:
                return f"the autopilot was silent for {_GIVE_UP_S:g} s"
            self._publish(_phase(state, silent_s, self.triggers.last_seq), capture.last_problem)
            await asyncio.sleep(_TICK_S)
        if state.armed:
            self._operator.tell(
                "The mission is over and the aircraft is hovering. The pilot must land it."
            )
        return None if state.passed_seq >= self.triggers.last_seq else "the aircraft landed early"

    async def drain(self, linger_s: float) -> Outcome:
        """Waits for the detector, then for the ground for as long as it keeps answering."""
        courier, counts, changed_at_s = self._courier, None, time.monotonic()
        rounds = courier.rounds + 2
        await until(lambda: courier.rounds >= rounds, _GIVE_UP_S)
        while (courier.counts.backlog and courier.detector_alive) or courier.counts.unacknowledged:
            if courier.counts != counts:
                counts, changed_at_s = courier.counts, time.monotonic()
            working = courier.counts.backlog and courier.detector_alive
            since_s = max(changed_at_s, 0 if working else courier.ground_heard_at_s or 0)
            if time.monotonic() > since_s + (_GIVE_UP_S if working else linger_s):
                break
            self._publish(Phase.PROCESSING)
            await asyncio.sleep(_TICK_S)
        self._publish(Phase.FINISHED)
        await asyncio.sleep(0.7)  # for the last status to leave
        self._record.export_findings()
        return Outcome(self._record.counts(), self._record.findings(), self._record.missed())

    def _publish(self, phase: Phase, problem: str | None = None) -> None:
        courier, position, line = self._courier, self._state.position, self._route.line
        tower = courier.progress.tower
        if line and position and phase == Phase.INSPECTING:
            here = line.frame.to_enu(position.latitude_deg, position.longitude_deg, 0.0)
            feet = np.array(list(line.feet_enu_m.values()))
            tower = int(np.linalg.norm((feet - here)[:, :2], axis=1).argmin()) + 1
        counts = courier.counts
        over = phase in (Phase.PROCESSING, Phase.FINISHED)
        planned = max(counts.photos + counts.missed, 0 if over else self._planned)
        courier.progress = Progress(phase, tower, len(line.towers) if line else 0, planned)
        heard_at_s = courier.ground_heard_at_s
        if not courier.detector_alive:
            problem = "The detector keeps stopping. Photos are stored but not inspected."
        age_s = None if heard_at_s is None else time.monotonic() - heard_at_s
        battery = self._state.battery_percent
        self._operator.show(
            Snapshot(
                courier.progress,
                counts,
                courier.findings,
                battery,
                age_s,
                problem or courier.problem,
            )
        )


def _phase(state: VehicleState, silent_s: float, last_seq: int) -> Phase:
    if silent_s > _AUTOPILOT_SILENT_S:
        return Phase.NO_AUTOPILOT
    if state.passed_seq >= last_seq or state.in_mode(Mode.RETURN, Mode.LAND):
        return Phase.RETURNING
    if state.paused:
        return Phase.INTERRUPTED if state.passed_seq >= 0 else Phase.PREPARING
    return Phase.INSPECTING
