"""One flight, from connecting to the last acknowledged alert."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from mission import launch
from mission.cameras import open_camera
from mission.capture import Capture
from mission.courier import Courier
from mission.feed import Feed
from mission.folder import open_folder, refuse_if_used, stored_route
from mission.route import Route
from mission.settings import Settings
from mission.vehicle import NoAutopilotError, Vehicle, connect
from mission.watch import Operator, Outcome, Watch
from mission.worker import Worker
from telemetry.address import Address
from telemetry.mavlink import MavlinkLink
from telemetry.outbox import Link
from telemetry.zmq_link import ZmqLink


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
        watch = Watch(
            replace(route, home=feed.state.home or route.home), feed, courier, operator, record
        )
        feed.listeners.append(lambda _: watch.fire(capture))
        try:
            if not reattaching:
                await launch.launch(vehicle, feed.state, route, operator, confirmed_mode)
            await capture.set_stage("flying")
            cut_short = await watch.follow(capture)
        finally:
            feed.listeners.pop()
        await capture.settle()
        await capture.miss(
            dict.fromkeys(watch.triggers.outstanding(), cut_short or "it was never reached")
        )
        await capture.set_stage("ended")
        outcome = await watch.drain(settings.links.linger_s)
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
        watch = Watch(route, feed, courier, operator, record)
        if record.stage != "ended":
            record.add_missed(
                dict.fromkeys(watch.triggers.outstanding(), "the program was stopped")
            )
        return await watch.drain(settings.links.linger_s)
