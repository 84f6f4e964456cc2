"""Photos of one place on one day, in a frame of their own."""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geodet.arrays import Floats, Ints
from geodet.photos.earth import RADIUS_M, to_degrees, to_offsets
from geodet.photos.photo import Photo

_SITE_M = 5000
_MINUTE, _OVER_MIDNIGHT = timedelta(minutes=1), timedelta(hours=1)
_GIMBAL_TILT_ERROR, _AIRFRAME_TILT_ERROR, _UNKNOWN_TILT_ERROR = np.radians([1.5, 5, 10])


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
        self.gps_errors: Floats = np.array([photo.gps_error_m for photo in every])
        self.has_heading = np.array([photo.attitude is not None for photo in every])
        self.tilt_errors: Floats = np.array([_tilt_error(photo) for photo in every])
        self.minutes: Floats = np.array([(_when(p) - _when(every[0])) / _MINUTE for p in every])

    def __len__(self) -> int:
        return len(self.photos)

    def to_degrees(self, points: Floats) -> Floats:
        """From (..., 2) east and north to longitude and latitude."""
        return to_degrees(self._origin, points)


def split_flights(photos: Mapping[int, Photo]) -> list[Flight]:
    """By day, and then by site. A flight that runs on past midnight stays whole."""
    order = sorted(photos, key=lambda key: _when(photos[key]))
    days = [order[:1]] if order else []
    for before, key in pairwise(order):
        last, now = _when(photos[before]), _when(photos[key])
        if now.date() != last.date() and now - last > _OVER_MIDNIGHT:
            days.append([])
        days[-1].append(key)
    flights = []
    for day in days:
        sites = _sites(np.array([photos[key].lon_lat for key in day]))
        for site in np.unique(sites):
            flights.append(Flight({day[i]: photos[day[i]] for i in np.flatnonzero(sites == site)}))
    return flights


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


def _when(photo: Photo) -> datetime:
    return photo.taken or datetime.min


def _tilt_error(photo: Photo) -> float:
    if photo.attitude is None:
        return float(_UNKNOWN_TILT_ERROR)
    return float(_GIMBAL_TILT_ERROR if photo.attitude.gimbal else _AIRFRAME_TILT_ERROR)
