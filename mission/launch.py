"""Everything between connecting and flying: the only code that commands the aircraft."""

from dataclasses import replace
from typing import Protocol

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from mission.feed import Feed, until
from mission.readback import first_difference
from mission.review import Review, review
from mission.route import Frame, Route
from mission.settings import Limits
from mission.state import Mode, VehicleState
from mission.vehicle import Vehicle

_READY_TIMEOUT_S = 90.0
_ANSWER_TIMEOUT_S = 5.0


class Crew(Protocol):
    def tell(self, text: str) -> None: ...

    async def confirm_flight(self, checked: Review) -> None:
        """Raises ValueError unless a person has agreed to arm, and to any unchecked clearance."""


async def wait_for_telemetry(vehicle: Vehicle, feed: Feed, crew: Crew) -> None:
    state = feed.state
    if not await until(lambda: state.mode, _ANSWER_TIMEOUT_S):
        raise vehicle.error("The autopilot stopped sending heartbeats.")
    if not state.is_px4_multirotor:
        raise ValueError("The autopilot is not PX4 on a multirotor. Connect to one that is.")
    vehicle.request_rate(mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS, 10)

    def is_ready() -> bool:
        return bool(state.home and feed.track.has_data and (state.ready or state.armed))

    if not await until(is_ready, _ANSWER_TIMEOUT_S):
        crew.tell("Waiting for the autopilot to have a position and be ready to arm.")
    if not await until(is_ready, _READY_TIMEOUT_S):
        raise vehicle.error("The autopilot has no position and attitude, or is not ready to arm.")


async def check_held_mission(vehicle: Vehicle, route: Route) -> None:
    if difference := first_difference(route.items, await vehicle.download("mission")):
        raise ValueError(
            f"The aircraft is armed with another mission than {route.path}: {difference}. "
            "Give the plan that it is flying, or land first."
        )


async def review_on_site(
    vehicle: Vehicle, state: VehicleState, route: Route, limits: Limits
) -> Review:
    """The same review as at the desk, from where the aircraft really stands."""
    assert state.home
    on_site = replace(route, home=state.home)
    plan_frame_enu = route.frame.to_enu(state.home.latitude_deg, state.home.longitude_deg, 0.0)
    offset_m = float(np.linalg.norm((plan_frame_enu - route.home_enu_m)[:2]))
    if offset_m > limits.launch_offset_m:
        raise ValueError(
            f"{route.path}: the aircraft stands {offset_m:.0f} m from the plan's launch point, "
            f"over the limit of {limits.launch_offset_m:g} m. Check the plan and its launch point."
        )
    rise_m = state.home.altitude_amsl_m - route.home.altitude_amsl_m
    uses_amsl = route.line or any(item.frame == Frame.AMSL for item in route.items)
    if uses_amsl and abs(rise_m) > limits.launch_height_offset_m:
        raise ValueError(
            f"{route.path}: the aircraft reports {state.home.altitude_amsl_m:.0f} m AMSL, but the "
            f"plan's launch point is at {route.home.altitude_amsl_m:.0f} m. Correct the launch "
            "point, and check that no height is above the ellipsoid."
        )
    return review(on_site, limits, await vehicle.return_height_m())


async def launch(
    vehicle: Vehicle,
    state: VehicleState,
    route: Route,
    crew: Crew,
    confirmed_mode: tuple[int, int] | None,
) -> None:
    """Uploads, reads back, arms and starts. A pilot who touches the mode meanwhile stops it."""
    allowed_modes = {confirmed_mode}

    def check_undisturbed(armed: bool) -> None:
        if state.armed != armed or state.mode not in allowed_modes:
            raise vehicle.error(
                "The pilot changed the mode or arming, so the mission was not started."
            )

    lists = {"fence": route.fence_items(), "rally points": route.rally, "mission": route.items}
    for kind, items in lists.items():
        check_undisturbed(armed=False)
        if items:
            vehicle.complaints.clear()
            await vehicle.upload(kind, items)
        held = await vehicle.download(kind)
        if held and not items:
            crew.tell(f"The plan has no {kind}, so the aircraft keeps what it already holds.")
        elif difference := first_difference(items, held):
            raise vehicle.error(f"The {kind} read back from the autopilot is wrong: {difference}.")

    await _fresh_mission_report(state)
    if state.current_seq and state.mission_state != mavlink.MISSION_STATE_NO_MISSION:
        check_undisturbed(armed=False)
        await vehicle.rewind_mission()  # PX4 keeps its place when sent the mission that it holds
        await _fresh_mission_report(state)
    if state.mission_state == mavlink.MISSION_STATE_NO_MISSION:
        raise vehicle.error("PX4 rejected the mission.")
    if state.current_seq != 0:
        raise vehicle.error(f"PX4 would start at item {state.current_seq}, not at the first.")
    state.passed_seq = -1

    check_undisturbed(armed=False)
    if state.in_mode(Mode.MISSION, Mode.RETURN, Mode.LAND):
        allowed_modes.add(Mode.HOLD.value)  # MAVSDK switches to Hold before it arms
    await vehicle.arm()
    if not await until(lambda: state.armed, _ANSWER_TIMEOUT_S):
        raise vehicle.error("The aircraft did not arm.")
    check_undisturbed(armed=True)
    await vehicle.start_mission()


async def _fresh_mission_report(state: VehicleState) -> None:
    reports = state.mission_reports + 2  # the first may have been sent before the change
    await until(lambda: state.mission_reports >= reports, _ANSWER_TIMEOUT_S)
