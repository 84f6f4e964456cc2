"""Pairing detections with labels by COCO's rules, with no cap on their number."""

import numpy as np

from geodet.arrays import Floats, Ints
from geodet.boxes import Detections, GroundTruth, intersection, iou, pairs_between

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
FALSE_ALARM = -1
IN_CROWD = -2


def match(found: Detections, truth: GroundTruth, thresholds: Floats = IOU_THRESHOLDS) -> Ints:
    """(thresholds, detections): the label that each one hits, `FALSE_ALARM` or `IN_CROWD`.

    In order of confidence, each detection takes the free label that it overlaps most. A label that
    is only an upright box is compared with the detection's envelope.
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
    order = np.lexsort((-label, -overlap, detection, -found.scores[detection]))

    matches = np.full((len(thresholds), len(found)), FALSE_ALARM)
    for row, threshold in zip(matches, thresholds, strict=True):
        close = order[overlap[order] >= threshold]
        row[detection[close[crowd[close]]]] = IN_CROWD
        close = close[~crowd[close]]
        hits: dict[int, int] = {}
        taken = set()
        for candidate, target in zip(detection[close].tolist(), label[close].tolist(), strict=True):
            if candidate not in hits and target not in taken:
                hits[candidate] = target
                taken.add(target)
        row[list(hits)] = list(hits.values())
    return matches
