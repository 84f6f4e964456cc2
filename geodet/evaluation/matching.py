"""Pairing detections with labels by COCO's rules, with no cap on their number."""

import numpy as np

from geodet.arrays import Floats, Ints
from geodet.boxes import Detections, GroundTruth, Pairs, intersection, iou, pairs_between

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
FALSE_ALARM = -1
IN_CROWD = -2


def match(found: Detections, truth: GroundTruth, thresholds: Floats = IOU_THRESHOLDS) -> Ints:
    """(thresholds, detections): the label that each one hits, `FALSE_ALARM` or `IN_CROWD`.

    A label that is only an upright box is compared with the detection's envelope.
    """
    pairs = detection, label = pairs_between(found.boxes, truth.boxes, found.classes, truth.classes)
    envelopes, crowd = found.boxes.envelopes, truth.crowd[label]
    overlap = np.select(
        [crowd, truth.oriented[label]],
        [
            intersection(envelopes, truth.boxes, pairs) / envelopes.areas[detection],
            iou(found.boxes, truth.boxes, pairs),
        ],
        iou(envelopes, truth.boxes, pairs),
    )
    return np.stack([_greedy(found, truth, pairs, overlap, least) for least in thresholds])


def match_centres(found: Detections, truth: GroundTruth) -> Ints:
    """Like one row of `match`, but by where objects are, whatever the shape of their boxes.

    A hit is within half the side of a square of the label's area: about 1.5 m for a car.
    """
    envelopes = truth.boxes.envelopes
    pairs = detection, label = pairs_between(found.boxes, envelopes, found.classes, truth.classes)
    centres = found.boxes.centres[detection]
    distances = np.hypot(*(centres - truth.boxes.centres[label]).T)
    closeness = 1 - distances / np.sqrt(truth.boxes.areas[label])
    in_crowd = envelopes[label].holds(centres)
    return _greedy(found, truth, pairs, np.where(truth.crowd[label], in_crowd, closeness), 0.5)


def _greedy(found: Detections, truth: GroundTruth, pairs: Pairs, fit: Floats, least: float) -> Ints:
    """In order of confidence, each detection takes the free label that fits it best."""
    detection, label = pairs
    order = np.lexsort((-label, -fit, detection, -found.scores[detection]))
    close = order[fit[order] >= least]
    crowd = truth.crowd[label[close]]
    matches = np.full(len(found), FALSE_ALARM)
    matches[detection[close[crowd]]] = IN_CROWD
    hits: dict[int, int] = {}
    taken = set()
    for candidate, target in np.column_stack(pairs)[close[~crowd]].tolist():
        if candidate not in hits and target not in taken:
            hits[candidate] = target
            taken.add(target)
    matches[list(hits)] = list(hits.values())
    return matches
