"""A raster at any scale, on one resampling grid."""

import math

import cv2
import numpy as np
import shapely

from geodet.arrays import Floats, Pixels
from geodet.boxes import Boxes
from geodet.imagery.levels import Level
from geodet.imagery.raster import Raster
from geodet.imagery.window import Window, round_up

CELL_PX = 32
"""Windows of a view start and end on multiples of this, the coarsest stride of any network."""
_LARGEST_HOLE_PX = 96


class View:
    """The raster resampled so that one pixel spans about `step` source pixels, across and down.

    What remains after the level's own reduction is rounded so that a cell of the view covers a
    whole number of the level's pixels. Every window then samples the same points, and a pixel has
    one value whichever chip it is read for.
    """

    def __init__(self, raster: Raster, step: tuple[float, float], level: Level | None = None):
        self.raster = raster
        self.level = level or raster.level(min(step))
        self._ratio = tuple(
            max(round(wanted / own * CELL_PX), 1) / CELL_PX
            for wanted, own in zip(step, self.level.scale, strict=True)
        )
        self.step: Floats = np.multiply(self._ratio, self.level.scale)
        self.width = math.ceil(raster.width / self.step[0] - 1e-6)
        self.height = math.ceil(raster.height / self.step[1] - 1e-6)
        self.extent = Window(0, 0, round_up(self.width, CELL_PX), round_up(self.height, CELL_PX))

    def read(self, window: Window) -> Pixels | None:
        """RGBA with every invalid pixel zero. None may stand for a window with nothing valid."""
        if (rgba := self._resample(window)) is None:
            return None
        invalid = cv2.compare(cv2.extractChannel(rgba, 3), np.array([255.0]), cv2.CMP_LT)
        if not cv2.countNonZero(invalid):
            return rgba
        if self.raster.bands.validity == "nodata":
            _forgive_holes(rgba, invalid)
        return cv2.subtract(rgba, rgba, dst=rgba, mask=invalid)

    def _resample(self, window: Window) -> Pixels | None:
        rgba = self.level.read(window.scaled(*self._ratio))
        if rgba is None or rgba.shape[:2] == (window.height, window.width):
            return rgba
        return cv2.resize(rgba, (window.width, window.height), interpolation=cv2.INTER_LINEAR)

    def within_reach(self, region: shapely.Geometry | None) -> shapely.Geometry | None:
        """The part of `region` that can be searched, in source pixels. None is the whole source."""
        return region

    def to_source(self, boxes: Boxes) -> Boxes:
        return boxes.scaled(self.step)

    def from_source(self, boxes: Boxes) -> Boxes:
        return boxes.scaled(1 / self.step)

    def shape_to_source(self, shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(shape, lambda points: points * self.step)

    def shape_from_source(self, shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(shape, lambda points: points / self.step)


def _forgive_holes(rgba: Pixels, invalid: Pixels) -> None:
    """Small islands of the nodata value are white cars or black shadows, so they are valid."""
    _, islands, stats, _ = cv2.connectedComponentsWithStats(invalid)
    start, size = stats[:, :2], stats[:, 2:4]
    enclosed = (start > 0) & (start + size < invalid.shape[::-1])
    hole = np.take((enclosed & (size <= _LARGEST_HOLE_PX)).all(axis=1), islands.astype(int))
    rgba[hole, 3] = 255
    invalid[hole] = 0


def overview_picture(raster: Raster, longest_px: int) -> tuple[Pixels, View]:
    """The whole raster as RGBA, no larger than about `longest_px`."""
    step = max(raster.width / longest_px, raster.height / longest_px, 1)
    view = View(raster, (step, step))
    return read_all(view, view.extent)[: view.height, : view.width], view


def read_all(view: View, window: Window, out: Pixels | None = None) -> Pixels:
    """A window of any size, read piece by piece into `out`, which must start as zeros."""
    if out is None:
        out = np.zeros((window.height, window.width, 4), np.uint8)
    for cell in window.cells(1024, 1024):
        part = cell & window & view.extent
        context = part.grown(CELL_PX) & view.extent
        if part.area and (rgba := view.read(context)) is not None:
            out[part.within(window)] = rgba[part.within(context)]
    return out
