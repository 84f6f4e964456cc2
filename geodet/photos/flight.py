"""Photos of one place on one day, in a frame of their own."""

import math
from collections.abc import Mapping
from itertools import compress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geodet.arrays import Floats, Ints
from geodet.photos.earth import RADIUS_M, to_degrees, to_offsets
from geodet.photos.photo import Photo

_SITE_M = 5000
GIMBAL_TILT_ERROR, _AIRFRAME_TILT_ERROR, _UNKNOWN_TILT_ERROR = np.radians([1.5, 5, 10])
_ROUGH_POSITION_ERROR = 0.15
"""As a share of the height, for a photo that is cropped off centre or was placed by a match."""


class Flight:
    """Photos that have no `obstacle`, and what their tags say as arrays with one row a photo."""

    def __init__(self, photos: Mapping[int, Photo]) -> None:
        self.keys = list(photos)
        self.photos = every = list(photos.values())
        lon_lat = np.array([photo.lon_lat for photo in every])
        self._origin = tuple(lon_lat[len(lon_lat) // 2])
        self.heights: Floats = np.array([photo.height_m for photo in every], float)
        self.positions: Floats = np.column_stack([to_offsets(self._origin, lon_lat), self.heights])
        self.rotations: Floats = np.array([photo.rotation for photo in every])
        self.gps_errors: Floats = np.array([_position_error(photo) for photo in every])
        self.has_heading = np.array([photo.attitude is not None for photo in every])
        self.tilt_errors: Floats = np.array([_tilt_error(photo) for photo in every])
        times = [photo.taken for photo in every if photo.taken]
        self.taken = min(times, default=None)
        """When the flight began; None if no photo records a time."""
        self.minutes: Floats = np.array(
            [(p.taken - times[0]).total_seconds() / 60 if p.taken else np.nan for p in every]
        )

    def __len__(self) -> int:
        return len(self.photos)

    def distance_m(self, pair: Ints) -> float:
        """Between two cameras, over the ground."""
        return math.dist(*self.positions[pair, :2])

    def to_offsets(self, lon_lat: Floats) -> Floats:
        """From (n, 2) longitudes and latitudes to east and north."""
        return to_offsets(self._origin, lon_lat)

    def to_degrees(self, points: Floats) -> Floats:
        """From (..., 2) east and north to longitude and latitude."""
        return to_degrees(self._origin, points)


def split_sites(day: Mapping[int, Photo]) -> list[Flight]:
    """A flight for each site among one day's photos, in the order of their first files."""
    sites = _sites(np.array([photo.lon_lat for photo in day.values()]))
    return [
        Flight({key: day[key] for key in compress(day, sites == site)})
        for site in dict.fromkeys(sites.tolist())
    ]


def connected(count: int, pairs: Ints) -> Ints:
    """A label for each of `count` things, the same for those that (n, 2) `pairs` join."""
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    labels: Ints = connected_components(graph, directed=False)[1]
    return labels


def _sites(lon_lat: Floats) -> Ints:
    lon, lat = np.radians(lon_lat).T
    on_sphere = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    cells, cell_of = np.unique(on_sphere * RADIUS_M // _SITE_M, axis=0, return_inverse=True)
    touching = KDTree(cells).query_pairs(math.sqrt(3.1), output_type="ndarray")
    return connected(len(cells), touching)[cell_of.ravel()]


def _position_error(photo: Photo) -> float:
    assert photo.lens is not None and photo.height_m is not None
    if photo.relocated or photo.lens.cropped:
        return max(photo.gps_error_m, _ROUGH_POSITION_ERROR * photo.height_m)
    return photo.gps_error_m


def _tilt_error(photo: Photo) -> float:
    if photo.attitude is None or photo.matched_attitude:
        return float(_UNKNOWN_TILT_ERROR)
    return float(GIMBAL_TILT_ERROR if photo.attitude.gimbal else _AIRFRAME_TILT_ERROR)
