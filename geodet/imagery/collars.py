"""Values that stand for "no imagery" in a 16-bit or float raster that does not declare them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from geodet.imagery.sampling import Piece, sample_pieces
from geodet.imagery.window import Window

_CORNER_PX = 3
_USUAL_FILLS = (255, 999, 9999, 10000, 32767, 32768, 65534, 65535)
_FEWEST_LEVELS = 32


def undeclared_fills(
    dataset: DatasetReader, read: Callable[[Window], Piece | None]
) -> tuple[float, ...]:
    """The values of a collar around the imagery, or of holes in it.

    A fill is the same in every band and lies at one end of the raster's values. So does a
    saturated roof, so it must also cover a corner or lie far from all that the imagery holds.
    """

    def read_apart(window: Window) -> Piece | None:
        """The sample goes on until it has met enough that is surely imagery."""
        if (piece := read(window)) is None:
            return None
        suspect = _suspects(piece)
        suspects.update(_flat_values(piece.planes[0], suspect))
        return Piece(piece.planes, piece.valid & ~suspect)

    at_corners = set()
    for window in _corners(dataset):
        if (piece := read(window)) and _suspects(piece).all() and np.ptp(piece.planes) == 0:
            at_corners.add(piece.planes.flat[0].item())
    suspects = set(at_corners)
    pieces = sample_pieces(dataset, read_apart)
    rest = np.concatenate(
        [[], *(planes[:, ::4, ::4][:, valid[::4, ::4]].ravel() for planes, valid in pieces)]
    )
    if not len(rest):
        return tuple(sorted(at_corners))
    low, high = np.percentile(rest, [2, 98]).tolist()
    fills = {value for value in at_corners if not low <= value <= high}
    if len(np.unique(rest[:: len(rest) // 10_000 + 1])) >= _FEWEST_LEVELS:
        reach = 8 * (high - low)
        fills |= {value for value in suspects if not low - reach <= value <= high + reach}
    return tuple(sorted(fills))


def _suspects(piece: Piece) -> NDArray[np.bool_]:
    """Valid pixels whose bands all hold one value, of a kind that programs fill with."""
    first = piece.planes[0]
    usual = (first >= 99_999) | np.isin(first, _USUAL_FILLS)
    usual |= (first <= 0) & (first == np.round(first))
    suspect: NDArray[np.bool_] = piece.valid & usual & (piece.planes == first).all(axis=0)
    return suspect


def _flat_values(plane: NDArray[Any], chosen: NDArray[np.bool_]) -> list[float]:
    """The values of chosen pixels that the pixels beside and below them repeat."""
    here = plane[:-1, :-1]
    flat = chosen[:-1, :-1] & (here == plane[1:, :-1]) & (here == plane[:-1, 1:])
    values: list[float] = np.unique(here[flat]).tolist()
    return values


def _corners(dataset: DatasetReader) -> list[Window]:
    whole = Window(0, 0, dataset.width, dataset.height)
    return [
        Window(left, top, left + _CORNER_PX, top + _CORNER_PX) & whole
        for top in (0, dataset.height - _CORNER_PX)
        for left in (0, dataset.width - _CORNER_PX)
    ]
