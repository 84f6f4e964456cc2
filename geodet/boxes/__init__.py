"""Box arrays.

A box is a row `(col_min, row_min, col_max, row_max)`, with 0 at the top-left corner of the
top-left pixel. A class is an index from 0 into a list of names; there is no background class.
"""

from geodet.boxes.detections import Detections
from geodet.boxes.geometry import (
    areas,
    centres,
    corner_points,
    intersection,
    iou,
    sizes,
    to_centre_form,
    to_corner_form,
)
from geodet.boxes.overlap import nms, overlapping_pairs, pairs_between

__all__ = [
    "Detections",
    "areas",
    "centres",
    "corner_points",
    "intersection",
    "iou",
    "nms",
    "overlapping_pairs",
    "pairs_between",
    "sizes",
    "to_centre_form",
    "to_corner_form",
]
