"""How much two boxes overlap. Exact for rotated boxes too."""

import numpy as np

from geodet.arrays import Floats, Ints
from geodet.boxes.boxes import Boxes

Pairs = tuple[Ints, Ints]
"""Rows of one set of boxes, and the rows of another to compare them with."""


def intersection(a: Boxes, b: Boxes, pairs: Pairs) -> Floats:
    """The area that each pair shares."""
    in_a, in_b = pairs
    first, second = a.bounds.take(in_a, axis=0), b.bounds.take(in_b, axis=0)
    width = np.minimum(first[:, 2], second[:, 2]) - np.maximum(first[:, 0], second[:, 0])
    height = np.minimum(first[:, 3], second[:, 3]) - np.maximum(first[:, 1], second[:, 1])
    shared: Floats = width.clip(min=0) * height.clip(min=0)

    (rotated,) = np.nonzero((shared > 0) & ~(a.is_upright[in_a] & b.is_upright[in_b]))
    in_a, in_b = in_a[rotated], in_b[rotated]
    shares = _covered_share(a.corners.take(in_a, axis=0), b.corners.take(in_b, axis=0))
    shared[rotated] = shares * a.areas[in_a]
    return shared


def iou(a: Boxes, b: Boxes, pairs: Pairs) -> Floats:
    """Intersection over union of each pair; 0 for two empty boxes.

    >>> squares = Boxes.from_bounds([(0, 0, 2, 2), (1, 0, 3, 2)])
    >>> iou(squares, squares, (np.array([0, 0]), np.array([0, 1]))).round(3).tolist()
    [1.0, 0.333]
    """
    shared = intersection(a, b, pairs)
    union: Floats = (a.areas[pairs[0]] + b.areas[pairs[1]] - shared).clip(min=1e-30)
    return shared / union


def _covered_share(first: Floats, second: Floats) -> Floats:
    """The share of each parallelogram in `first` that its partner in `second` covers.

    In the frame where the first is the unit square, that is the area under the second's outline
    with x and y clamped to [0, 1] (Green's theorem). Unlike clipping polygons, it needs no branch.
    """
    (origin_x, down_x, _, across_x), (origin_y, down_y, _, across_y) = first.T
    across_x, across_y = across_x - origin_x, across_y - origin_y
    down_x, down_y = down_x - origin_x, down_y - origin_y
    determinant = across_x * down_y - across_y * down_x
    inverse = np.divide(1, determinant, np.zeros_like(determinant), where=determinant != 0)
    cols, rows = np.ascontiguousarray(second.T)
    cols, rows = cols - origin_x, rows - origin_y
    x, y = (cols * down_y - rows * down_x) * inverse, (rows * across_x - cols * across_y) * inverse

    # Each edge, cut to the square's columns.
    following = [1, 2, 3, 0]
    start = x.clip(0, 1)
    width = start[following] - start
    slope = np.divide(y[following] - y, x[following] - x, np.zeros_like(x), where=width != 0)
    first_y = y + slope * (start - x)
    last_y = first_y + slope * width

    # Its mean height, clamped: a ramp where it crosses the square, and 1 where it runs above.
    low, high = np.minimum(first_y, last_y), np.maximum(first_y, last_y)
    bottom, top = low.clip(0, 1), high.clip(0, 1)
    under = (top - bottom) * (top + bottom) / 2 + (high - np.maximum(low, 1)).clip(min=0)
    mean = np.divide(under, high - low, bottom, where=high > low)
    share: Floats = np.abs((width * mean).sum(axis=0))
    return share
