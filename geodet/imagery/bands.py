"""From whatever bands a raster has to 8-bit RGBA, where alpha marks the valid pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

import cv2
import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from geodet.arrays import Pixels
from geodet.errors import InputError
from geodet.imagery.collars import undeclared_fills
from geodet.imagery.colours import colour_bands
from geodet.imagery.sampling import Piece, sample_pieces
from geodet.imagery.tone import Tone, tone_of_8_bits, tone_of_deep_values
from geodet.imagery.window import Window

_LARGEST_FLOAT = 1e30
"""Programs fill with the largest float, each rounded in its own way. No imagery comes near."""


@dataclass(frozen=True)
class Bands:
    """How to read one raster. Band numbers count from 1."""

    rgb: tuple[int, ...]
    validity: Literal["all", "alpha", "mask", "nodata"]
    alpha: int | None = None
    nodata: tuple[float, ...] = ()
    """The values that mark a pixel as invalid when all its bands hold one, declared or not."""
    palette: Pixels | None = None

    def read(self, dataset: DatasetReader, window: Window, tone: Tone) -> Pixels | None:
        """RGBA, or None if nothing in the window is valid. Invalid pixels keep their colour."""
        if (piece := self.read_stored(dataset, window)) is None:
            return None
        alpha = piece.valid.view(np.uint8) * np.uint8(255)
        if self.palette is not None:
            rgba: Pixels = self.palette.take(piece.planes[0], axis=0, mode="clip")
            rgba[..., 3] &= alpha
            return rgba
        planes = [tone.apply(plane) for plane in piece.planes]
        return cv2.merge([*planes, alpha] if len(planes) == 3 else [*planes * 3, alpha])

    def read_stored(self, dataset: DatasetReader, window: Window) -> Piece | None:
        """The bands as they are stored, or None if nothing in the window is valid."""
        if self.validity == "mask":  # cheap, and it may spare decoding the colours
            valid = dataset.read_masks(self.rgb[0], window=window.ranges) > 0
            if not valid.any():
                return None
        indexes = [*self.rgb, self.alpha] if self.alpha else list(self.rgb)
        stored = dataset.read(indexes, window=window.ranges)
        planes = stored[: len(self.rgb)]
        if self.validity != "mask":
            valid = stored[-1] > 0 if self.alpha else np.ones(planes.shape[1:], bool)
        for value in self.nodata:
            valid &= (planes != value).any(axis=0)
        if planes.dtype.kind == "f":
            valid &= (np.abs(planes) < _LARGEST_FLOAT).all(axis=0)  # which NaN is not
        return Piece(planes, valid) if valid.any() else None

    def choose_tone(self, dataset: DatasetReader) -> Tone:
        """One curve for the whole raster, from a sample of its valid pixels."""
        if self.palette is not None:
            return Tone()
        pieces = sample_pieces(dataset, partial(self.read_stored, dataset))
        if dataset.dtypes[0] == "uint8":
            return tone_of_8_bits(pieces)
        # A camera's bands do not end on the same line, so some pixels are filled in only one.
        whole = (Piece(p, valid & ~np.isin(p, self.nodata).any(axis=0)) for p, valid in pieces)
        return tone_of_deep_values(whole)


def choose_bands(dataset: DatasetReader, name: str, rgb: Sequence[int] | None) -> Bands:
    if dataset.dtypes[0].startswith("complex"):
        raise InputError(f"{name} holds complex numbers, not a picture.")
    if rgb is not None and not all(1 <= band <= dataset.count for band in rgb):
        asked = ",".join(map(str, rgb))
        raise InputError(f"$bands is {asked}, but {name} has bands 1 to {dataset.count}.", "bands")
    bands = _as_declared(dataset, tuple(rgb or colour_bands(dataset)))
    if dataset.colorinterp[bands.rgb[0] - 1] == ColorInterp.palette:
        colours = dataset.colormap(bands.rgb[0])
        palette = np.array([colours[index] for index in range(len(colours))], np.uint8)
        palette[:, 3] = np.where(palette[:, 3] > 0, 255, 0)
        return replace(bands, palette=palette)
    if dataset.dtypes[0] == "uint8":
        return bands
    if fills := undeclared_fills(dataset, partial(bands.read_stored, dataset)):
        validity = "nodata" if bands.validity == "all" else bands.validity
        return replace(bands, validity=validity, nodata=(*bands.nodata, *fills))
    return bands


def _as_declared(dataset: DatasetReader, rgb: tuple[int, ...]) -> Bands:
    if set(dataset.mask_flag_enums[rgb[0] - 1]) == {MaskFlags.per_dataset}:
        return Bands(rgb, "mask")
    if alpha := _alpha_band(dataset, rgb):
        return Bands(rgb, "alpha", alpha)
    nodata = dataset.nodatavals[rgb[0] - 1]
    if nodata is None or math.isnan(nodata):
        return Bands(rgb, "all")
    return Bands(rgb, "nodata", nodata=(nodata,))


def _alpha_band(dataset: DatasetReader, rgb: tuple[int, ...]) -> int | None:
    for band in reversed(dataset.indexes):
        meaning, text = dataset.colorinterp[band - 1], dataset.descriptions[band - 1] or ""
        called_alpha = meaning == ColorInterp.alpha or text.lower() == "alpha"
        if called_alpha and band not in rgb and _looks_like_alpha(dataset, band):
            return int(band)
    return None


def _looks_like_alpha(dataset: DatasetReader, band: int) -> bool:
    """Whether it is mostly opaque or clear: GDAL calls near-infrared alpha by default."""
    if dataset.driver == "PNG":
        return True

    def read(window: Window) -> Piece:
        planes = dataset.read([band], window=window.ranges)
        return Piece(planes, planes[0] > 0)

    shown = (planes[0][valid] for planes, valid in sample_pieces(dataset, read) if valid.any())
    values = np.concatenate([[], *islice(shown, 4)])
    return not len(values) or bool((values == values.max()).mean() > 0.5)
