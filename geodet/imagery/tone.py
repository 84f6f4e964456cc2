"""The one tone curve that takes all of a raster's values to the 8 bits that models expect."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geodet.arrays import Pixels
from geodet.imagery.sampling import Piece

_FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)
# Well-exposed surveys have highlights and shadows past these, as shares of white and of highlights.
_DIMMEST_HIGHLIGHTS = 0.55
_PALEST_SHADOWS = 0.3
# A range of this share of white is ample, also where pale ground has no shadows on it.
_AMPLE_RANGE = 0.68
# Where a stretch puts the shadows, and how rough it leaves ground that has only grain, out of 255.
_SHADOW_LEVEL = 15
_GRAIN_LEVEL = 4
# 8-bit imagery with less than these is small or flat, and shows nothing of its exposure.
_FEWEST_PIXELS = 400 * 400
_FEWEST_LEVELS = 24
_LEAST_CONTRAST_TO_RANGE = 0.55
_LEAST_CONTRAST_TO_ROUGHNESS = 7
_MOST_TINT_TO_RANGE = 0.25
_STEP = 4


@dataclass(frozen=True)
class Tone:
    """A straight curve, by the stored values that become 0 and 255."""

    black: float = 0
    white: float = 255

    def apply(self, values: NDArray[Any]) -> Pixels:
        if values.dtype != np.uint8:
            # Taking black off first keeps a narrow range's detail through float32.
            shifted = (values.clip(self.black, self.white) - self.black).astype(np.float32)
            scaled = np.nan_to_num(shifted, copy=False) * (255 / (self.white - self.black))
            levels: Pixels = (scaled + 0.5).astype(np.uint8)
            return levels
        if self == Tone():
            return values
        return cv2.LUT(values, self.apply(np.arange(256.0)))


class _Sample(NamedTuple):
    values: NDArray[Any]
    """(bands, n)"""
    roughness: float
    """The mean difference between neighbouring pixels."""
    pixels: int
    """How many pixels the values stand for."""


_NO_SAMPLE = _Sample(np.empty(0), 0, 0)


def tone_of_8_bits(pieces: Iterable[Piece]) -> Tone:
    """A stretch for imagery that is hazy, dark or washed out, and no change for any other.

    Most imagery shows shadows and highlights in its first piece, and no more are then read.
    """
    samples = []
    for sample in map(_sample, pieces):
        samples.append(sample)
        if sample.pixels and _is_well_exposed(*_extremes(sample, tail_percent=1), 255):
            return Tone()
    sample = _joined(samples)
    if sample.pixels < _FEWEST_PIXELS:
        return Tone()
    shadows, highlights = _extremes(sample, tail_percent=0.02)
    if _is_well_exposed(shadows, highlights, 255) or _is_flat(sample, highlights - shadows):
        return Tone()
    return _stretch(shadows, highlights)


def tone_of_deep_values(pieces: Iterable[Piece]) -> Tone:
    """For 16-bit and float data: the bit depth that it fills, or else the range that it uses."""
    sample = _joined(map(_sample, pieces))
    if not sample.pixels:
        return Tone()
    shadows, highlights = _extremes(sample, tail_percent=0.1)
    if shadows == highlights:  # even ground, with perhaps a few objects on it
        shadows, highlights = _extremes(sample, tail_percent=0)
    if shadows == highlights:
        return Tone(shadows - 128, shadows + 127)
    for full_scale in _FULL_SCALES:
        if _is_well_exposed(shadows, highlights, full_scale):
            return Tone(0, full_scale)
    if highlights - shadows < _LEAST_CONTRAST_TO_ROUGHNESS * sample.roughness:  # only grain
        middle, half = (shadows + highlights) / 2, 128 * sample.roughness / _GRAIN_LEVEL
        return Tone(middle - half, middle + half)
    return _stretch(shadows, highlights)


def _is_well_exposed(shadows: float, highlights: float, white: float) -> bool:
    bright = _DIMMEST_HIGHLIGHTS * white <= highlights <= 1.05 * white
    ample = shadows >= 0 and highlights - shadows >= _AMPLE_RANGE * white
    return bright and (ample or abs(shadows) <= _PALEST_SHADOWS * highlights)


def _is_flat(sample: _Sample, value_range: float) -> bool:
    """Whether a narrow range comes from what the imagery shows, such as a field, water or snow.

    Haze and darkness shrink the range and leave it full of light and shade. Flat ground owes its
    range to its colour, its grain or a few glints, and a drawing has only a few levels.
    """
    brightness = sample.values.mean(axis=0)
    contrast = float(np.ptp(np.percentile(brightness, [0.5, 99.5])))
    colour = sample.values.mean(axis=1)
    tint = colour.max() - colour[-1]  # blue is left out, as haze has that colour
    return bool(
        contrast < _FEWEST_LEVELS
        or contrast < _LEAST_CONTRAST_TO_RANGE * value_range
        or contrast < _LEAST_CONTRAST_TO_ROUGHNESS * sample.roughness
        or tint > _MOST_TINT_TO_RANGE * value_range
        or np.count_nonzero(np.bincount(sample.values.ravel())) < _FEWEST_LEVELS
    )


def _stretch(shadows: float, highlights: float) -> Tone:
    """Spread a range over all 8 bits. Shadows that are already deep are not lifted."""
    black = shadows - (highlights - shadows) * _SHADOW_LEVEL / (255 - _SHADOW_LEVEL)
    return Tone(max(black, 0) if shadows >= 0 else black, highlights)


def _sample(piece: Piece) -> _Sample:
    """Pixels on a coarse grid, each compared with its neighbour on the right."""
    on_grid, beside = np.s_[..., ::_STEP, :-1:_STEP], np.s_[..., ::_STEP, 1::_STEP]
    planes = np.ascontiguousarray(piece.planes[on_grid])
    if not planes.size:
        return _NO_SAMPLE
    # Where imagery ends, resampling has blended it with whatever lies beyond.
    left_out = _grown(~(piece.valid[on_grid] & piece.valid[beside]), 1)
    if planes.dtype == np.uint8:
        left_out |= _near_blank(planes)
    values, neighbours = planes[:, ~left_out], piece.planes[beside][:, ~left_out]
    if not values.size:
        return _NO_SAMPLE
    roughness = float(np.abs(np.subtract(values, neighbours, dtype=float)).mean())
    return _Sample(values, roughness, values.shape[1] * _STEP**2)


def _near_blank(planes: Pixels) -> NDArray[np.bool_]:
    """Pure black and white, which may be a collar, and the fringe that JPEG leaves around one."""
    blank: NDArray[np.bool_] = (planes.max(axis=0) == 0) | (planes.min(axis=0) == 255)
    return blank | _grown(~_grown(~blank, 1), 4)


def _grown(mask: NDArray[np.bool_], margin: int) -> NDArray[np.bool_]:
    kernel = np.ones((2 * margin + 1,) * 2, np.uint8)
    return cv2.dilate(mask.view(np.uint8), kernel) > 0


def _joined(samples: Iterable[_Sample]) -> _Sample:
    if not (samples := [each for each in samples if each.pixels]):
        return _NO_SAMPLE
    pixels = sum(each.pixels for each in samples)
    roughness = sum(each.roughness * each.pixels for each in samples) / pixels
    return _Sample(np.hstack([each.values for each in samples]), roughness, pixels)


def _extremes(sample: _Sample, tail_percent: float) -> tuple[float, float]:
    ordered = np.sort(sample.values, axis=None, kind="stable")  # a radix sort, for whole numbers
    tail = int(len(ordered) * tail_percent / 100)
    return float(ordered[tail]), float(ordered[-1 - tail])
