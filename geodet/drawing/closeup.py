"""Square pictures of a part of a raster, to draw on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from geodet.arrays import Floats
from geodet.imagery.view import CELL_PX, View, read_all
from geodet.imagery.window import Window
from geodet.sources.source import Source


@dataclass(frozen=True)
class CloseUp:
    picture: Image.Image
    origin: Floats
    step: Floats

    @classmethod
    def of(cls, source: Source, centre: Floats, span: float, side_px: int) -> Self:
        """About `span` source pixels around `centre`, shifted to stay on the image."""
        with source.open() as imagery:
            view = View(imagery.raster, (span / side_px, span / side_px))
            room = np.maximum(np.array([view.width, view.height]) - side_px, 0)
            left, top = (centre / view.step - side_px / 2).clip(0, room).astype(int).tolist()
            wanted = Window(left, top, left + side_px, top + side_px)
            first, *_, last = wanted.cells(CELL_PX, CELL_PX)
            aligned = Window(*first[:2], *last[2:])
            rgba = read_all(view, aligned)[wanted.within(aligned)]
        return cls(Image.fromarray(rgba[..., :3]), np.array([left, top]) * view.step, view.step)

    def place(self, points: Floats) -> list[float]:
        """Points in source pixels, in the flat form that Pillow draws."""
        flat: list[float] = ((points - self.origin) / self.step).ravel().tolist()
        return flat
