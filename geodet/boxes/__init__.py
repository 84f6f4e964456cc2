"""Boxes, and all arithmetic on them.

Pixel coordinates are `(column, row)`, with 0 at the top-left corner of the top-left pixel.
A class is an index from 0 into a list of names; there is no background class.
"""

from geodet.boxes.boxes import Boxes
from geodet.boxes.detections import OTHER_CLASS, Detections, GroundTruth
from geodet.boxes.intersection import Pairs, intersection, iou
from geodet.boxes.overlap import nms, overlapping_pairs, pairs_between

__all__ = [
    "OTHER_CLASS",
    "Boxes",
    "Detections",
    "GroundTruth",
    "Pairs",
    "intersection",
    "iou",
    "nms",
    "overlapping_pairs",
    "pairs_between",
]
