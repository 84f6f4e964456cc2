"""The shapes that labelling tools draw, as (n, 2) outlines in pixels."""

from collections.abc import Iterable

import numpy as np
import shapely
from numpy.typing import ArrayLike

from geodet.arrays import Floats
from geodet.boxes import Boxes

_SLACK_PX, _SLACK_SHARE = 2, 0.15
_SIDES_OF_A_PIXEL = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])


def as_points(values: ArrayLike) -> Floats:
    """From `x, y, x, y, ...` or from pairs, as numbers or as text."""
    numbers = np.asarray(values, float)
    if numbers.size % 2:
        raise ValueError("a shape has an odd number of coordinates")
    return numbers.reshape(-1, 2)


def turned_box(bounds: ArrayLike, degrees: float) -> Floats:
    """An upright box, turned clockwise about its centre. Unturned, it tells no direction."""
    corners = as_points(bounds)
    if not degrees:
        return corners
    box = Boxes.around([corners])
    turned: Floats = Boxes.from_centres(box.centres, box.sizes, np.radians(degrees)).corners[0]
    return turned


def ellipse(centre: ArrayLike, radii: ArrayLike, degrees: float = 0) -> Floats:
    """An ellipse, turned clockwise."""
    steps = (np.arange(32) + 0.5) * 2 * np.pi / 32
    # A hair too large and then cut to its box, so that even a circle has one smallest box.
    unit = (1.01 * np.column_stack([np.cos(steps), np.sin(steps)])).clip(-1, 1)
    axes = np.concatenate(Boxes.from_centres((0, 0), radii, np.radians(degrees)).sides)
    outline: Floats = np.asarray(centre, float) + unit @ axes
    return outline


def joined(parts: Iterable[Floats]) -> Floats:
    """One outline for an object that is drawn in one part or several."""
    parts = list(parts)
    return parts[0] if len(parts) == 1 else _hull(np.concatenate(parts))


def fits_box(outline: Floats, box: Floats) -> bool:
    """Whether an outline and the two corners of a box describe the same extent, give or take."""
    own = np.array([outline.min(axis=0), outline.max(axis=0)])
    return bool((np.abs(own - box) <= _SLACK_PX + _SLACK_SHARE * (box[1] - box[0])).all())


def around_pixels(pixels: ArrayLike) -> Floats:
    """The convex outline of a mask, from the `(column, row)` of at least its outermost pixels."""
    # Through the middles of their sides: their corners would fatten every slanted object.
    return _hull((np.reshape(pixels, (-1, 1, 2)) + _SIDES_OF_A_PIXEL).reshape(-1, 2))


def around_runs(counts: ArrayLike, width: int, height: int) -> Floats:
    """The convex outline of a mask whose rows are runs of 0 and 1 in turn.

    The mask is never drawn, as it may be the size of an orthomosaic.
    """
    lengths = np.asarray(counts, np.int64)
    if (lengths < 0).any() or lengths.sum() > width * height:
        raise ValueError("a mask's run lengths do not fit its size")
    stops, lengths = lengths.cumsum()[1::2], lengths[1::2]
    first, last = (stops - lengths)[lengths > 0], stops[lengths > 0] - 1
    wraps = first // width < last // width
    # A run over several rows also reaches both sides, after its first row and before its last.
    row_starts = np.concatenate([first[wraps] // width + 1, last[wraps] // width]) * width
    rows, columns = np.divmod(np.concatenate([first, last, row_starts, row_starts - 1]), width)
    return around_pixels(np.column_stack([columns, rows]))


def _hull(points: Floats) -> Floats:
    if len(points) < 2:
        return points
    ring: Floats = shapely.get_coordinates(shapely.linestrings(points).convex_hull)
    return ring[:-1] if len(ring) > 2 else ring
