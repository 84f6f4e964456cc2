"""Finding a photo's keypoints, and matching them with another's."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from geodet.arrays import Floats, Ints, Pixels
from geodet.imagery.levels import Level
from geodet.imagery.raster import Raster

KEYPOINTS = 1000
_PICTURE_PX = 720
_CELLS_ACROSS = 10
_LOWE_RATIO = 0.8


@dataclass(frozen=True)
class Keypoints:
    pixels: Floats = field(default_factory=lambda: np.empty((0, 2), np.float32))
    """In the source."""
    descriptors: Pixels = field(default_factory=lambda: np.empty((0, 32), np.uint8))


def find_keypoints(raster: Raster, level: Level) -> Keypoints:
    """ORB features from all over the frame. `level`, already decoded, is used if its size suits."""
    size = np.array([raster.width, raster.height])
    if not 0.6 <= max(level.extent) / _PICTURE_PX <= 4:
        level = raster.level(size.max() / _PICTURE_PX)
    if (rgba := level.read(level.extent)) is None or min(rgba.shape[:2]) < 64:
        return Keypoints()
    factor = _PICTURE_PX / max(level.extent)
    method = cv2.INTER_AREA if factor < 0.7 else cv2.INTER_LINEAR
    grey = cv2.resize(cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY), None, None, factor, factor, method)

    orb = cv2.ORB.create(6 * KEYPOINTS, 1.25, nlevels=3, edgeThreshold=16, fastThreshold=8)
    if not (corners := orb.detect(grey)):
        return Keypoints()
    # The strongest corners crowd into trees, which are the worst things to place a car by.
    strongest = np.argsort([-corner.response for corner in corners], kind="stable")
    places = np.asarray(cv2.KeyPoint.convert(corners))[strongest]
    chosen = strongest[spread_out(places, _PICTURE_PX / _CELLS_ACROSS)[:KEYPOINTS]]
    corners, descriptors = orb.compute(grey, [corners[index] for index in chosen])
    pixels = (np.asarray(cv2.KeyPoint.convert(corners)) + 0.5) / factor * level.scale
    return Keypoints(pixels.astype(np.float32), descriptors)


def spread_out(points: Floats, cell: float) -> Ints:
    """An order that takes the first point of every grid cell, then the second, and so on."""
    cells = points // cell @ np.array([1, 1j])
    by_cell = np.argsort(cells, kind="stable")
    turn = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
    order: Ints = by_cell[np.lexsort((by_cell, turn))]
    return order


def match(first: Pixels, second: Pixels) -> tuple[Ints, Ints]:
    """Rows of two sets of descriptors that are alike and have no close rival, the best first."""
    if min(len(first), len(second)) < 2:
        return np.empty(0, int), np.empty(0, int)
    distances, nearest = cv2.batchDistance(
        first, second, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2
    )
    clear = np.flatnonzero(distances[:, 0] < _LOWE_RATIO * distances[:, 1])
    clear = clear[np.argsort(distances[clear, 0], kind="stable")]
    once = clear[np.sort(np.unique(nearest[clear, 0], return_index=True)[1])]
    return once, nearest[once, 0].astype(int)
