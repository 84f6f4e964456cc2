"""Between degrees and metres east and north of a point."""

import numpy as np
from pyproj import Geod

from geodet.arrays import Floats

_GEOD = Geod(ellps="WGS84")
RADIUS_M = _GEOD.a


def to_offsets(origin: tuple[float, float], lon_lat: Floats) -> Floats:
    """From (n, 2) longitudes and latitudes."""
    bearing, _, distance = _GEOD.inv(*np.broadcast_arrays(*origin, *lon_lat.T))
    place = np.multiply(distance, np.exp(1j * np.radians(bearing)))
    return np.column_stack([place.imag, place.real])


def to_degrees(origin: tuple[float, float], offsets: Floats) -> Floats:
    """From (..., 2) metres."""
    east, north = offsets.reshape(-1, 2).T
    ways = np.broadcast_arrays(*origin, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    return np.column_stack(_GEOD.fwd(*ways)[:2]).reshape(offsets.shape)
