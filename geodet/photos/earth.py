"""Between degrees and metres east and north of a point."""

import numpy as np
from pyproj import Geod

from geodet.arrays import Floats

_GEOD = Geod(ellps="WGS84")
RADIUS_M = _GEOD.a


def to_offsets(origin: tuple[float, float], lon_lat: Floats) -> Floats:
    """From (n, 2) longitudes and latitudes."""
    lon, lat = np.broadcast_to(origin, lon_lat.shape).T
    bearing, _, distance = _GEOD.inv(lon, lat, lon_lat[:, 0], lon_lat[:, 1])
    place = np.multiply(distance, np.exp(1j * np.radians(bearing)))
    return np.column_stack([place.imag, place.real])


def to_degrees(origin: tuple[float, float], offsets: Floats) -> Floats:
    """From (..., 2) metres."""
    east, north = offsets.reshape(-1, 2).T
    lon, lat = np.broadcast_to(origin, (len(east), 2)).T
    ends = _GEOD.fwd(lon, lat, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    # Longitudes run on past 180, so that a shape across the antimeridian stays in one piece.
    turns = np.round((lon - ends[0]) / 360)
    return np.column_stack([ends[0] + 360 * turns, ends[1]]).reshape(offsets.shape)
