"""What PX4 does with camera and gimbal items, as its recordings show."""

import math
from collections.abc import Callable

from line.geodesy import Array, bearing_deg
from sim.wiring import Commands, Packet

_CAMERA = 100
_NAN = math.nan
_ROI_FLAGS, _VEHICLE_FRAME_FLAG, _YAW_LOCK_FLAG = 28, 32, 16


def _angle(param: float) -> float:
    return 0.0 if math.isnan(param) else param


class Gimbal:
    def __init__(self) -> None:
        self.roi_enu_m: Array | None = None
        self._controlled = False
        self._aim = 0.0, 0.0, _VEHICLE_FRAME_FLAG

    def execute(self, item: Packet, place_enu_m: Array) -> None:
        if item.command in (195, 197):
            self.roi_enu_m = place_enu_m if item.command == 195 else None
            self._aim = 0.0, 0.0, _VEHICLE_FRAME_FLAG
        elif item.command == 1001:
            self._controlled = item.param1 != -3
        elif item.command == 1000 and self._controlled:
            locks = item.x & _ROI_FLAGS
            flags = locks if locks & _YAW_LOCK_FLAG else locks | _VEHICLE_FRAME_FLAG
            self._aim = _angle(item.param2), _angle(item.param1), flags
            self.roi_enu_m = None
        elif item.command == 205:
            self._aim = _angle(item.param3), _angle(item.param1), _VEHICLE_FRAME_FLAG

    def release(self) -> None:
        self.roi_enu_m, self._controlled, self._aim = None, False, (0.0, 0.0, _VEHICLE_FRAME_FLAG)

    def yaw_pitch_flags(self, position_enu_m: Array) -> tuple[float, float, int]:
        if self.roi_enu_m is None:
            return self._aim
        to_roi = self.roi_enu_m - position_enu_m
        return (
            bearing_deg(to_roi),
            math.degrees(math.atan2(to_roi[2], math.hypot(*to_roi[:2]))),
            _ROI_FLAGS,
        )


class CameraTrigger:
    def __init__(
        self, commands: Commands, enabled: bool, on_trigger: Callable[[int], None]
    ) -> None:
        """`enabled` is TRIG_MODE=4. With stock parameters PX4 only passes the commands on."""
        self._commands, self._enabled, self._on_trigger = commands, enabled, on_trigger
        self.spacing_m = 0.0
        self.interval_s = 0.0
        self.paused = False
        self.singles = 0
        self._triggers = 0
        self._last_enu_m: Array | None = None

    def execute(self, item: Packet, now_s: float) -> None:
        params = [item.param1, item.param2, item.param3, item.param4]
        if item.command == 203 or (item.command == 2000 and item.param3 == 1):
            self.singles += 1
            self._commands.issue(now_s, _CAMERA, 203, [0, 0, 0, 0, 1])
            self._burst(now_s)
        elif item.command in (2000, 2001):
            self.interval_s = item.param2 if item.command == 2000 else 0.0
            self._commands.issue(now_s, _CAMERA, item.command, params)
        else:
            self.spacing_m, self.paused, self._last_enu_m = max(item.param1, 0), False, None
            self._commands.issue(now_s, 0, item.command, params, repeat=not self._enabled)
            if item.param3 > 0 and not self.spacing_m:
                self._burst(now_s)

    def pause(self, now_s: float) -> None:
        self.paused = True
        self._commands.issue(now_s, 0, 2003, [-1, 0, 1])

    def step(self, now_s: float, position_enu_m: Array) -> None:
        last = self._last_enu_m
        due = last is None or math.dist(last[:2], position_enu_m[:2]) >= self.spacing_m
        if self.spacing_m and not self.paused and due:
            self._last_enu_m = position_enu_m
            self._burst(now_s)

    def _burst(self, now_s: float) -> None:
        """Thirteen messages for one photo."""
        if not self._enabled:
            return
        self._on_trigger(self._triggers)
        for index in range(6):
            capture = [0, 0, 1, 6 * self._triggers + index + 1, _NAN, _NAN, _NAN]
            self._commands.issue(now_s, _CAMERA + index, 2000, capture, repeat=index == 0)
            self._commands.issue(
                now_s, _CAMERA + index, 203, [*[_NAN] * 4, 1, _NAN, _NAN], repeat=False
            )
        self._triggers += 1
