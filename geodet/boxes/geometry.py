"""Measurements of boxes. Every function broadcasts over leading axes."""

import numpy as np

from geodet.arrays import Floats


def centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Floats) -> Floats:
    """Widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def corner_points(boxes: Floats) -> Floats:
    """The four corners of each box as (..., 4, 2), anticlockwise as the image is viewed."""
    return boxes[..., [[0, 1], [0, 3], [2, 3], [2, 1]]]


def to_centre_form(boxes: Floats) -> Floats:
    """Rows of `(centre col, centre row, width, height)`."""
    return np.concatenate([centres(boxes), sizes(boxes)], axis=-1)


def to_corner_form(centred: Floats) -> Floats:
    """The inverse of `to_centre_form`."""
    centre, half = centred[..., :2], centred[..., 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=-1)


def intersection(a: Floats, b: Floats) -> Floats:
    """The area that two boxes share."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    shared: Floats = width.clip(min=0) * height.clip(min=0)
    return shared


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union; 0 for two empty boxes."""
    shared = intersection(a, b)
    union: Floats = (areas(a) + areas(b) - shared).clip(min=1e-30)
    return shared / union
