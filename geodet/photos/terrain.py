"""The level of the ground, as the tie points between photos show it."""

import numpy as np
from scipy.spatial import KDTree

from geodet.arrays import Floats
from geodet.photos.rays import on_level

_NEAREST = 12
_FARTHEST = 0.6  # as a share of the camera's height


class Terrain:
    def __init__(self, points: Floats) -> None:
        self._levels = points[:, 2]
        self._tree = KDTree(points[:, :2])

    def levels_along(self, cameras: Floats, rays: Floats, levels: Floats) -> Floats:
        """The level at which each ray lands. Where no ties are near, it stays as in `levels`."""
        if len(self._levels) < _NEAREST:
            return levels
        heights, found = cameras[:, 2] - levels, levels
        for _ in range(3):
            distances, nearest = self._tree.query(on_level(cameras, rays, found), _NEAREST)
            # Below the median, since ties that are not on the ground are above it.
            around = np.quantile(self._levels[nearest], 0.35, axis=1)
            found = np.where(distances[:, 0] < _FARTHEST * heights, around, levels)
            found = np.minimum(found, cameras[:, 2] - 0.2 * heights)
        return found
