"""Cutting a view into chips."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely

from geodet.arrays import Pixels
from geodet.imagery.view import CELL_PX, View
from geodet.imagery.window import Window, round_up

_PANEL_CHIPS = 3


class Chip(NamedTuple):
    """Cores tile the view. The network sees `context`: the core, and a margin inside the view."""

    core: Window
    context: Window

    def trimmed(self, alpha: Pixels) -> "Chip | None":
        """Less the empty sides of its core; None if all is empty. `alpha` is the context's."""
        col, row, width, height = cv2.boundingRect(alpha[self.core.within(self.context)])
        if not width:
            return None
        # An object at the edge of the imagery may be predicted from a cell just outside it.
        start = (np.array([col, row]) // CELL_PX - 1) * CELL_PX
        end = [round_up(edge, CELL_PX) + CELL_PX for edge in (col + width, row + height)]
        core = Window(*(np.hstack([start, end]) + np.tile(self.core[:2], 2)).tolist()) & self.core
        margin = int(np.abs(np.subtract(self.context, self.core)).max())
        return Chip(core, core.grown(margin) & self.context)


def plan_chips(
    view: View, size: int, margin: int, region: shapely.Geometry | None = None
) -> list[Chip]:
    """Chips in a good order for reading; only those needed for `region`, in source pixels."""
    area = view.extent
    if region is not None:
        if region.is_empty:
            return []
        region = view.shape_from_source(region)
        # An object that is centred in the region may be predicted from a cell just outside it.
        start, end = np.reshape(region.bounds, (2, 2)).clip(-1e9, 1e9) // CELL_PX
        area &= Window(*map(int, [*start * CELL_PX, *(end + 1) * CELL_PX])).grown(CELL_PX)
        if not area.area:
            return []

    # Equal cores leave no thin last chip that is mostly margin.
    width, height = (round_up(n / -(-n // size), CELL_PX) for n in (area.width, area.height))
    cores = [
        Window(col, row, col + width, row + height) & area
        for row in range(area.row_min, area.row_max, height)
        for col in range(area.col_min, area.col_max, width)
    ]
    if region is not None:
        shapely.prepare(region)
        needed = shapely.dwithin(region, shapely.box(*np.transpose(cores)), CELL_PX)
        cores = [core for core, keep in zip(cores, needed, strict=True) if keep]
    if not view.level.by_rows:
        # Down one narrow panel at a time, the tiles shared with the chip above are still cached.
        cores.sort(key=lambda core: (core.col_min - area.col_min) // (_PANEL_CHIPS * width))
    return [Chip(core, core.grown(round_up(margin, CELL_PX)) & view.extent) for core in cores]
