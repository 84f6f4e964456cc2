"""Small pieces from all over a raster, to learn what it holds without reading it all."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from geodet.imagery.window import Window, round_up

_SIDE_PX = 256
_FEWEST_ROWS = 16
_ROUND_PIXELS = 1 << 22
_FEWEST_A_ROUND = 8


class Piece(NamedTuple):
    planes: NDArray[Any]
    """(bands, rows, columns), as they are stored."""
    valid: NDArray[np.bool_]
    """(rows, columns), true where there is imagery."""


def sample_pieces(
    dataset: DatasetReader, read: Callable[[Window], Piece | None]
) -> Iterator[Piece]:
    """What `read` gives for windows of whole blocks, the same ones in every run.

    They come in rounds that each cover the raster from top to bottom, as a JPEG or PNG must be
    read. Rounds go on until they have met a few million valid pixels, or the raster is used up.
    """
    block_height, block_width = dataset.block_shapes[0]
    width = round_up(_SIDE_PX, block_width)
    height = round_up(max(_SIDE_PX**2 // width, _FEWEST_ROWS), block_height)
    across, down = -(-dataset.width // width), -(-dataset.height // height)
    order = np.random.default_rng(0).permutation(across * down)
    a_round = max(_ROUND_PIXELS // (width * height), _FEWEST_A_ROUND)
    whole, valid_pixels = Window(0, 0, dataset.width, dataset.height), 0
    for start in range(0, len(order), a_round):
        for index in sorted(order[start : start + a_round].tolist()):
            left, top = index % across * width, index // across * height
            if piece := read(Window(left, top, left + width, top + height) & whole):
                valid_pixels += int(np.count_nonzero(piece.valid))
                yield piece
        if valid_pixels >= _ROUND_PIXELS // 2:
            return


def cut_into_pieces(planes: NDArray[Any]) -> Iterator[Piece]:
    """Strips of an image that is in memory, and valid throughout."""
    rows = max(_SIDE_PX**2 // planes.shape[2], _FEWEST_ROWS)
    for top in range(0, planes.shape[1], rows):
        strip = planes[:, top : top + rows]
        yield Piece(strip, np.ones(strip.shape[1:], bool))
