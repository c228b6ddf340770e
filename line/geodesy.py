"""Latitude and longitude to local metres and back."""

from dataclasses import dataclass

import numpy as np
import pymap3d
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

_EARTH_RADIUS_M = 6_371_000.0


@dataclass(frozen=True)
class LocalFrame:
    """East and north in metres from an origin. Up is the altitude AMSL itself."""

    latitude_deg: float
    longitude_deg: float

    def to_enu(
        self, latitude_deg: ArrayLike, longitude_deg: ArrayLike, altitude_amsl_m: ArrayLike
    ) -> Array:
        east, north, _ = pymap3d.geodetic2enu(
            latitude_deg, longitude_deg, 0.0, self.latitude_deg, self.longitude_deg, 0.0
        )
        return np.stack(np.broadcast_arrays(east, north, altitude_amsl_m), -1).astype(float)

    def to_geodetic(self, position_enu_m: Array) -> tuple[float, float, float]:
        """Latitude, longitude and altitude AMSL of one point."""
        east, north, altitude_amsl_m = map(float, position_enu_m)
        drop_m = (east**2 + north**2) / (2 * _EARTH_RADIUS_M)
        latitude_deg, longitude_deg, _ = pymap3d.enu2geodetic(
            east, north, -drop_m, self.latitude_deg, self.longitude_deg, 0.0
        )
        return float(latitude_deg), float(longitude_deg), altitude_amsl_m


def heading_enu(yaw_north_deg: float) -> Array:
    """The level unit vector at a compass bearing."""
    yaw = np.radians(yaw_north_deg)
    return np.array([np.sin(yaw), np.cos(yaw), 0.0])


def bearing_deg(direction_enu: Array) -> float:
    return float(np.degrees(np.arctan2(direction_enu[0], direction_enu[1])))


def points_along(start: Array, end: Array, spacing_m: float) -> Array:
    """Both ends of a segment and points between, no further apart than the spacing."""
    return np.linspace(start, end, int(np.linalg.norm(end - start) / spacing_m) + 2)
