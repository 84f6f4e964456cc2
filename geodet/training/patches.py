"""Resampling labelled scenes once, to a file that training crops from."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.features import geometry_mask
from rasterio.transform import Affine

from geodet.arrays import Pixels
from geodet.imagery.raster import Raster, small_gdal_cache
from geodet.imagery.view import CELL_PX, View, read_all
from geodet.imagery.window import Window, round_up
from geodet.labels.dataset import Scene
from geodet.models.card import Card
from geodet.training.design import scene_gsd_cm
from geodet.training.sampling import HARD_NEGATIVE, Patch


def cut_patches(scenes: Sequence[Scene], card: Card, file: Path) -> list[Patch]:
    """A patch for each labelled plot, memory-mapped so that none needs to fit in memory."""
    placed: list[tuple[int, Window, dict[str, Any]]] = []
    size = 0
    with small_gdal_cache(), file.open("wb+") as store:
        for scene in scenes:
            gsd_cm = scene_gsd_cm(scene)
            step = (1 / card.pixel_factor,) * 2
            if card.gsd_cm and gsd_cm:
                step = (card.gsd_cm / gsd_cm[0], card.gsd_cm / gsd_cm[1])
            with Raster(scene.path) as raster:
                view = View(raster, step)
                for plot, window in _plots(scene, view):
                    placed.append((size, window, _labels(scene.inside(plot), view, window, card)))
                    shape = (window.height, window.width, 4)
                    pixels = np.memmap(store, np.uint8, "r+", size, shape)
                    read_all(view, window, pixels)
                    if scene.region is not None:
                        _blank_outside(pixels, view.shape_from_source(plot), window)
                    size += pixels.nbytes
    everything = np.asarray(np.memmap(file, np.uint8, "r"))
    return [
        Patch(everything[start : start + 4 * w.area].reshape(w.height, w.width, 4), **labels)
        for start, w, labels in placed
    ]


def _plots(scene: Scene, view: View) -> Iterator[tuple[Any, Window]]:
    for plot in shapely.get_parts(scene.area):
        if plot.area > 0:
            left, top, right, bottom = view.from_source(np.array(plot.bounds))
            col, row = (int(edge // CELL_PX * CELL_PX) for edge in (left, top))
            window = Window(col, row, round_up(right, CELL_PX), round_up(bottom, CELL_PX))
            yield plot, window & view.extent


def _labels(scene: Scene, view: View, window: Window, card: Card) -> dict[str, Any]:
    index = {name: number for number, name in enumerate(card.names)}
    return {
        "boxes": view.from_source(scene.boxes) - np.tile(window[:2], 2),
        "classes": np.array([index.get(label.name, HARD_NEGATIVE) for label in scene.labels], int),
        "crowd": np.array([label.crowd for label in scene.labels], bool),
        "labelled": np.array([name in scene.labelled for name in card.names]),
        "weight": scene.weight,
    }


def _blank_outside(pixels: Pixels, plot: Any, window: Window) -> None:
    """Ground outside the plot is unlabelled or held out, so training must not see it."""
    for cell in window.cells(2048, 2048):
        part = cell & window
        origin = Affine.translation(part.col_min, part.row_min)
        pixels[part.within(window)][geometry_mask([plot], (part.height, part.width), origin)] = 0
