"""The TOML file that describes the aircraft. Every key has a working default."""

from pathlib import Path

import tomli
from pydantic import ConfigDict, Field

from line.camera import Lens
from line.files import Validated, parse_as, read_limited
from telemetry.zmq_link import DEFAULT_URL

DEFAULT_PATH = Path("~/.config/spanwatch/aircraft.toml")


class _Section(Validated):
    model_config = ConfigDict(extra="forbid")


class CameraSettings(_Section):
    source: str = "0"
    width_px: int = Field(default=4056, ge=64, le=13_000)
    height_px: int = Field(default=3040, ge=64, le=13_000)
    focal_length_mm: float = Field(default=Lens.focal_length_mm, ge=1, le=2000)
    sensor_width_mm: float = Field(default=Lens.sensor_width_mm, ge=1, le=100)
    latency_s: float = Field(default=0.0, ge=0, le=5)
    fixed_pitch_deg: float = Field(default=-20.0, ge=-90, le=90)
    fixed_yaw_deg: float = Field(default=0.0, ge=-180, le=180)
    aim_error_deg: float = Field(default=1.0, ge=0.05, le=20)

    @property
    def lens(self) -> Lens:
        return Lens(self.focal_length_mm, self.sensor_width_mm)


class LinkSettings(_Section):
    autopilot: str = "udpin://127.0.0.1:14540"
    system_id: int = Field(default=1, ge=1, le=253)
    mavlink_alerts: bool = True
    mavlink_bytes_per_s: float = Field(default=400, ge=50, le=100_000)
    zmq: str = DEFAULT_URL
    linger_s: float = Field(default=20, ge=0, le=86_400)


class Limits(_Section):
    clearance_m: float = Field(default=10, ge=1, le=200)
    lowest_height_m: float = Field(default=2, ge=-2000, le=100)
    highest_height_m: float = Field(default=300, ge=10, le=5000)
    launch_offset_m: float = Field(default=500, ge=1, le=20_000)
    launch_height_offset_m: float = Field(default=15, ge=1, le=2000)


class Settings(_Section):
    camera: CameraSettings = CameraSettings()
    links: LinkSettings = LinkSettings()
    limits: Limits = Limits()


def load_settings(path: Path | None) -> Settings:
    if path is None:
        default = DEFAULT_PATH.expanduser()
        return load_settings(default) if default.exists() else Settings()
    try:
        data = tomli.loads(read_limited(path).decode("utf-8-sig"))
    except (tomli.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(
            f"{path}: not valid TOML ({error}). Correct it and save it as UTF-8."
        ) from None
    return parse_as(Settings, data, str(path), "docs/settings.md lists the keys")
