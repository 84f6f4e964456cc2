"""Resampling labelled scenes once, to a file that training crops from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import shapely
from rasterio.features import geometry_mask
from rasterio.transform import Affine

from geodet.boxes import GroundTruth
from geodet.errors import OutputError, reason
from geodet.imagery.raster import small_gdal_cache
from geodet.imagery.view import CELL_PX, View, read_all
from geodet.imagery.window import Window, round_up
from geodet.labels.dataset import Scene
from geodet.models.card import Card
from geodet.training.sampling import Patch

_STRIP_PIXELS = 1 << 24


@contextmanager
def cut_patches(scenes: Sequence[Scene], card: Card, file: Path) -> Iterator[list[Patch]]:
    """A patch for each labelled plot, mapped from `file` so that none needs to fit in memory.

    The list is emptied on leaving, which unmaps the file: Windows could not delete it otherwise.
    """
    try:
        file.parent.mkdir(exist_ok=True)
        with small_gdal_cache(), file.open("wb") as store:
            plots = [plot for scene in scenes for plot in _write_scene(scene, card, store)]
    except OSError as error:
        raise OutputError(f"Cannot write to {file.parent}: {reason(error)}.") from error
    patches = _mapped(file, plots, card)
    try:
        yield patches
    finally:
        patches.clear()


def _write_scene(
    scene: Scene, card: Card, store: BinaryIO
) -> Iterator[tuple[Scene, Window, GroundTruth]]:
    step = (1 / card.pixel_factor,) * 2
    if card.gsd_cm and scene.gsd_cm:
        step = (card.gsd_cm / scene.gsd_cm[0], card.gsd_cm / scene.gsd_cm[1])
    with scene.source.open() as imagery:
        view = View(imagery.raster, step)
        for plot in shapely.get_parts(scene.area):
            if plot.area > 0:
                outline = view.shape_from_source(plot)
                left, top, right, bottom = outline.bounds
                col, row = (int(edge // CELL_PX * CELL_PX) for edge in (left, top))
                window = Window(col, row, round_up(right, CELL_PX), round_up(bottom, CELL_PX))
                window &= view.extent
                _write_pixels(view, window, None if scene.region is None else outline, store)
                truth = scene.inside(plot).truth(card.names, card.rotated_names)
                boxes = view.from_source(truth.boxes).shifted(np.negative(window[:2]))
                yield scene, window, replace(truth, boxes=boxes)


def _write_pixels(
    view: View, window: Window, plot: shapely.Geometry | None, store: BinaryIO
) -> None:
    """Strip by strip. Writing through a memory map would crash the process on a full disk."""
    rows = round_up(_STRIP_PIXELS / window.width, CELL_PX)
    for top in range(window.row_min, window.row_max, rows):
        strip = Window(window.col_min, top, window.col_max, top + rows) & window
        rgba = read_all(view, strip)
        if plot is not None:  # ground outside it is unlabelled or held out
            rgba[geometry_mask([plot], rgba.shape[:2], Affine.translation(*strip[:2]))] = 0
        store.write(rgba.data)


def _mapped(file: Path, plots: list[tuple[Scene, Window, GroundTruth]], card: Card) -> list[Patch]:
    rest, patches = np.asarray(np.memmap(file, np.uint8, "r")), []
    for scene, window, truth in plots:
        own, rest = np.split(rest, [4 * window.area])
        labelled = np.array([name in scene.labelled for name in card.names])
        patches.append(Patch(own.reshape(window.height, -1, 4), truth, labelled, scene.weight))
    return patches
