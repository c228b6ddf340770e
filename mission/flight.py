"""One flight, from connecting to the last acknowledged alert."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from mission import launch
from mission.cameras import open_camera
from mission.capture import Capture
from mission.courier import Courier, Progress
from mission.feed import Feed, until
from mission.folder import open_folder, refuse_if_used, stored_route
from mission.route import Command, Route
from mission.settings import Settings
from mission.shots import plan_shots
from mission.state import Mode, VehicleState
from mission.triggers import Triggers
from mission.vehicle import NoAutopilotError, Vehicle, connect
from mission.worker import Worker
from telemetry.address import Address
from telemetry.mavlink import MavlinkLink
from telemetry.messages import Finding, Phase
from telemetry.outbox import Link
from telemetry.record import Counts, FlightRecord
from telemetry.zmq_link import ZmqLink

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


@asynccontextmanager
async def _connected(settings: Settings, feed: Feed) -> AsyncIterator[Vehicle]:
    on_bytes = partial(feed.from_thread, asyncio.get_running_loop())
    links = settings.links
    async with connect(Address.parse(links.autopilot), links.system_id, on_bytes) as vehicle:
        yield vehicle


def _links(
    settings: Settings, vehicle: Vehicle | None, feed: Feed, stack: AsyncExitStack
) -> list[Link]:
    links: list[Link] = []
    if vehicle and settings.links.mavlink_alerts:
        links.append(radio := MavlinkLink(vehicle.send, settings.links.mavlink_bytes_per_s))
        feed.listeners.append(radio.offer)
    if settings.links.zmq:
        links.append(stack.enter_context(closing(ZmqLink(settings.links.zmq))))
    return links


async def fly(
    route: Route, settings: Settings, folder: Path, weights: Path, operator: Operator
) -> Outcome:
    """With the aircraft already armed, it sends no command and only records."""
    feed = Feed(route, settings)
    async with AsyncExitStack() as stack:
        vehicle = await stack.enter_async_context(_connected(settings, feed))
        links = _links(settings, vehicle, feed, stack)
        await launch.wait_for_telemetry(vehicle, feed, operator)
        camera = stack.enter_context(closing(await asyncio.to_thread(open_camera, settings.camera)))
        await asyncio.to_thread(camera.capture)
        if reattaching := feed.state.armed:
            operator.tell("The aircraft is armed, so this only records. It sends no command.")
            await launch.check_held_mission(vehicle, route)
        else:
            refuse_if_used(folder)
            checked = await launch.review_on_site(vehicle, feed.state, route, settings.limits)
            await operator.confirm_flight(checked)
        confirmed_mode = feed.state.mode

        record = stack.enter_context(open_folder(folder, route))
        worker = stack.enter_context(closing(Worker(folder, weights)))
        if not reattaching:
            await asyncio.to_thread(worker.wait_until_ready)
        courier = stack.enter_context(closing(Courier(folder, worker, links, feed.unlogged)))
        capture = await stack.enter_async_context(aclosing(Capture(camera, feed.track, record)))
        run = _Run(
            replace(route, home=feed.state.home or route.home), feed, courier, operator, record
        )
        feed.listeners.append(lambda _: run.fire(capture))
        try:
            if not reattaching:
                await launch.launch(vehicle, feed.state, route, operator, confirmed_mode)
            await capture.set_stage("flying")
            cut_short = await run.follow(capture)
        finally:
            feed.listeners.pop()
        await capture.settle()
        await capture.miss(
            dict.fromkeys(run.triggers.outstanding(), cut_short or "it was never reached")
        )
        await capture.set_stage("ended")
        outcome = await run.drain(settings.links.linger_s)
        return replace(outcome, missed=outcome.missed | capture.unrecorded, cut_short=cut_short)


async def finish(folder: Path, settings: Settings, weights: Path, operator: Operator) -> Outcome:
    """Processes what a stopped flight left in its queue, and delivers its unacknowledged alerts."""
    route = stored_route(folder)
    feed = Feed(route, settings)
    async with AsyncExitStack() as stack:
        record = stack.enter_context(open_folder(folder))
        vehicle = None
        if settings.links.mavlink_alerts:
            try:
                vehicle = await stack.enter_async_context(_connected(settings, feed))
            except NoAutopilotError as error:
                operator.tell(f"{error} Alerts cannot go over MAVLink.")
        links = _links(settings, vehicle, feed, stack)
        worker = stack.enter_context(closing(Worker(folder, weights)))
        await asyncio.to_thread(worker.wait_until_ready)
        courier = stack.enter_context(closing(Courier(folder, worker, links, bytes)))
        run = _Run(route, feed, courier, operator, record)
        if record.stage != "ended":
            record.add_missed(dict.fromkeys(run.triggers.outstanding(), "the program was stopped"))
        return await run.drain(settings.links.linger_s)


class _Run:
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
