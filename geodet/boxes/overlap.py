"""Which boxes overlap, found without comparing all pairs, and NMS on top of that."""

from collections.abc import Iterator

import numpy as np

from geodet.arrays import Ints
from geodet.boxes.boxes import Boxes
from geodet.boxes.detections import Detections
from geodet.boxes.intersection import Pairs, iou

_PAIRS_AT_ONCE = 1 << 14
_MOST_BANDS_A_BOX = 256


def overlapping_pairs(boxes: Boxes, groups: Ints) -> Iterator[Pairs]:
    """Batches of index pairs: every two boxes of one group whose envelopes overlap, once.

    The index is a sweep line. The plane is cut into horizontal bands, each box is entered in the
    bands that it touches, and the bands are laid end to end on one axis. Sorted by left edge, a
    box's partners are then the entries that follow it and start before it ends.
    """
    if len(boxes) < 2:
        return
    left, top, right, bottom = (boxes.bounds - np.tile(boxes.bounds[:, :2].min(axis=0), 2)).T
    heights = bottom - top
    band_height = max(2 * np.median(heights), heights.max() / _MOST_BANDS_A_BOX, 1e-9)
    first, last = (top // band_height).astype(np.int64), (bottom // band_height).astype(np.int64)
    box, band = _expand(first, last - first + 1)
    lane = np.unique(groups[box] * (last.max() + 1) + band, return_inverse=True)[1]
    shift = lane * (right.max() + 1.0)
    starts = left[box] + shift
    order = np.argsort(starts)
    box, band, starts, ends = box[order], band[order], starts[order], (right[box] + shift)[order]

    following = np.arange(1, len(box) + 1)
    partners = np.searchsorted(starts, ends, side="right") - following
    cuts = np.flatnonzero(np.diff(partners.cumsum() // _PAIRS_AT_ONCE)) + 1
    top, bottom, begins_here = top[box], bottom[box], first[box] == band
    for batch in np.split(following - 1, cuts):
        entry, b = _expand(following[batch], partners[batch])
        a = batch[entry]
        # Two boxes may meet in several bands; only the topmost reports them.
        keep = (begins_here[a] | begins_here[b]) & (top[a] < bottom[b]) & (top[b] < bottom[a])
        keep &= starts[b] < ends[a]
        yield box[a[keep]], box[b[keep]]


def pairs_between(a: Boxes, b: Boxes, groups_a: Ints, groups_b: Ints) -> Pairs:
    """Indices into `a` and into `b` of the boxes of one group whose envelopes overlap."""
    found = [np.empty((2, 0), np.int64)]
    for pair in overlapping_pairs(Boxes.concatenate([a, b]), np.concatenate([groups_a, groups_b])):
        low, high = np.minimum(*pair), np.maximum(*pair)
        found.append(np.stack([low, high - len(a)])[:, (low < len(a)) & (high >= len(a))])
    in_a, in_b = np.concatenate(found, axis=1)
    return in_a, in_b


def nms(detections: Detections, max_iou: float) -> Ints:
    """Exact greedy per-class non-maximum suppression: the rows to keep, best first."""
    order = np.argsort(-detections.scores, kind="stable")
    boxes = detections.boxes[order]
    clashes = [np.empty((2, 0), np.int32)]
    for a, b in overlapping_pairs(boxes, detections.classes[order]):
        clash = iou(boxes, boxes, (a, b)) > max_iou
        clashes.append(np.stack([np.minimum(a, b), np.maximum(a, b)], dtype=np.int32)[:, clash])
    better, worse = np.concatenate(clashes, axis=1)
    worse = worse[np.argsort(better)]
    counts = np.bincount(better, minlength=len(boxes))
    bounds = [0, *counts.cumsum().tolist()]

    kept = np.ones(len(boxes), bool)
    for rank in np.flatnonzero(counts).tolist():
        if kept[rank]:
            kept[worse[bounds[rank] : bounds[rank + 1]]] = False
    return order[kept]


def _expand(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """For the ranges `start, ..., start + count - 1`: each member's range, and its value."""
    owner = np.repeat(np.arange(len(starts)), counts)
    return owner, np.arange(len(owner)) + (starts - counts.cumsum() + counts)[owner]
