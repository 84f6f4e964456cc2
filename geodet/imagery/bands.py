"""From whatever bands a raster has to 8-bit RGBA, where alpha marks the valid pixels."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from geodet.arrays import Pixels
from geodet.errors import InputError
from geodet.imagery.window import Window

_COLOURS = ("red", "green", "blue")
_FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)
_SAMPLE_PIXELS = 1 << 20


@dataclass(frozen=True)
class Bands:
    """How to read one raster. Band numbers count from 1."""

    rgb: tuple[int, ...]
    validity: Literal["all", "alpha", "mask", "nodata"]
    alpha: int | None = None
    nodata: float | None = None
    white: float = 255
    """The value that becomes 255."""
    palette: Pixels | None = None

    def read(self, dataset: DatasetReader, window: Window) -> Pixels | None:
        """RGBA, or None if nothing in the window is valid. Invalid pixels keep their colour."""
        planes, valid = self._read_raw(dataset, window)
        if planes is None:
            return None
        if self.palette is not None:
            rgba: Pixels = self.palette.take(planes[0], axis=0, mode="clip")
            rgba[..., 3] &= valid
            return rgba
        if planes.dtype != np.uint8 or self.white != 255:
            scaled = np.nan_to_num(planes.astype(np.float32).clip(0, self.white), copy=False)
            planes = (scaled * (255 / self.white) + 0.5).astype(np.uint8)
        return cv2.merge([*planes, valid] if len(planes) == 3 else [planes[0]] * 3 + [valid])

    def _read_raw(
        self, dataset: DatasetReader, window: Window
    ) -> tuple[NDArray[Any] | None, Pixels]:
        """The bands as stored, and 255 where they are valid."""
        if self.validity == "mask":  # cheap, and it may spare decoding the colours
            valid = dataset.read_masks(self.rgb[0], window=window.ranges) > 0
            if not valid.any():
                return None, valid
        indexes = [*self.rgb, self.alpha] if self.alpha else list(self.rgb)
        stored = dataset.read(indexes, window=window.ranges)
        planes = stored[: len(self.rgb)]
        if self.validity != "mask":
            valid = stored[-1] > 0 if self.alpha else np.ones(planes.shape[1:], bool)
        if self.nodata is not None:
            valid &= (planes != self.nodata).any(axis=0)
        if planes.dtype.kind == "f":
            valid &= np.isfinite(planes).all(axis=0)
        return (planes if valid.any() else None), valid.view(np.uint8) * np.uint8(255)


def choose_bands(dataset: DatasetReader, name: str, rgb: Sequence[int] | None) -> Bands:
    if dataset.dtypes[0].startswith("complex"):
        raise InputError(f"{name} holds complex numbers, not a picture.")
    if rgb is not None and not all(1 <= band <= dataset.count for band in rgb):
        asked = ",".join(map(str, rgb))
        raise InputError(f"$bands is {asked}, but {name} has bands 1 to {dataset.count}.", "bands")
    rgb = tuple(rgb or _colour_bands(dataset))
    alpha = _alpha_band(dataset, rgb)
    flags = set(dataset.mask_flag_enums[rgb[0] - 1])
    nodata = dataset.nodatavals[rgb[0] - 1]
    if nodata is not None and math.isnan(nodata):
        nodata = None
    if flags == {MaskFlags.per_dataset}:
        bands = Bands(rgb, "mask")
    elif alpha:
        bands = Bands(rgb, "alpha", alpha)
    else:
        bands = Bands(rgb, "all" if nodata is None else "nodata", nodata=nodata)

    if dataset.colorinterp[rgb[0] - 1] == ColorInterp.palette:
        colours = dataset.colormap(rgb[0])
        palette = np.array([colours[index] for index in range(len(colours))], np.uint8)
        palette[:, 3] = np.where(palette[:, 3] > 0, 255, 0)
        return replace(bands, palette=palette)
    if dataset.dtypes[0] != "uint8":
        return replace(bands, white=_white_point(dataset, bands))
    return bands


def _colour_bands(dataset: DatasetReader) -> tuple[int, ...]:
    """Descriptions outrank colour interpretation, which writers fill in by default."""
    for names in (dataset.descriptions, [meaning.name for meaning in dataset.colorinterp]):
        named: dict[str, int] = {}
        for band, text in enumerate(names, 1):
            words = set(re.findall("[a-z]+", (text or "").lower()))
            for colour in _COLOURS:
                if (colour in words or words == {colour[0]}) and not words & {"edge", "near"}:
                    named.setdefault(colour, band)
        if len(named) == 3:
            return tuple(named[colour] for colour in _COLOURS)
    return (1, 2, 3) if dataset.count >= 3 else (1,)


def _alpha_band(dataset: DatasetReader, rgb: tuple[int, ...]) -> int | None:
    """A band that is called alpha and looks it: GDAL gives near-infrared that name by default."""

    def looks_like_alpha(band: int) -> bool:
        def opaque(window: Window) -> NDArray[Any]:
            values: NDArray[Any] = dataset.read(band, window=window.ranges)
            return values[values > 0]

        values = _sample(dataset, opaque, enough=1)
        return not len(values) or bool((values == values.max()).mean() > 0.5)

    for band in reversed(dataset.indexes):
        meaning, text = dataset.colorinterp[band - 1], dataset.descriptions[band - 1] or ""
        called_alpha = meaning == ColorInterp.alpha or text.lower() == "alpha"
        if called_alpha and band not in rgb and (dataset.driver == "PNG" or looks_like_alpha(band)):
            return int(band)
    return None


def _white_point(dataset: DatasetReader, bands: Bands) -> float:
    """The full scale of the data's real bit depth or, if it is far darker, its brightest values."""

    def valid_values(window: Window) -> NDArray[Any]:
        planes, valid = bands._read_raw(dataset, window)
        return np.empty(0) if planes is None else planes[:, valid > 0].ravel()

    values = _sample(dataset, valid_values, enough=_SAMPLE_PIXELS)
    bright = float(np.percentile(values, 99.9)) if len(values) else 0
    if bright <= 0:
        return 255
    return next((full for full in _FULL_SCALES if 0.55 * full <= bright <= 1.05 * full), bright)


def _sample(
    dataset: DatasetReader, read: Callable[[Window], NDArray[Any]], enough: int
) -> NDArray[Any]:
    """Values from blocks all over the raster, going on until there are enough or no more."""
    whole = Window(0, 0, dataset.width, dataset.height)
    height, width = dataset.block_shapes[0]
    blocks = whole.cells(width, height)
    rounds = max(len(blocks) // max(8, enough // (width * height)), 1)
    order = np.random.default_rng(0).permutation(len(blocks))
    values: list[NDArray[Any]] = []
    for chosen in np.array_split(order, rounds):
        values += [read(blocks[index] & whole) for index in np.sort(chosen)]
        if sum(map(len, values)) >= enough:
            break
    return np.concatenate(values)
