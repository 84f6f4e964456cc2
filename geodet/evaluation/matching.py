"""Pairing detections with labels by COCO's rules, with no cap on their number."""

from dataclasses import dataclass

import numpy as np

from geodet.arrays import Bools, Floats, Ints
from geodet.boxes import Detections, areas, intersection, iou, pairs_between

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
FALSE_ALARM = -1
IN_CROWD = -2


@dataclass(frozen=True)
class Truths:
    boxes: Floats
    classes: Ints
    crowd: Bools


def match(found: Detections, truths: Truths, thresholds: Floats = IOU_THRESHOLDS) -> Ints:
    """(thresholds, detections): the label that each one hits, `FALSE_ALARM` or `IN_CROWD`.

    In order of confidence, each detection takes the free label that it overlaps most.
    """
    detection, truth = pairs_between(found.boxes, truths.boxes, found.classes, truths.classes)
    mine, theirs, crowd = found.boxes[detection], truths.boxes[truth], truths.crowd[truth]
    overlap = np.where(crowd, intersection(mine, theirs) / areas(mine), iou(mine, theirs))
    order = np.lexsort((-truth, -overlap, detection, -found.scores[detection]))

    matches = np.full((len(thresholds), len(found)), FALSE_ALARM)
    for row, threshold in zip(matches, thresholds, strict=True):
        close = order[overlap[order] >= threshold]
        row[detection[close[crowd[close]]]] = IN_CROWD
        close = close[~crowd[close]]
        hits: dict[int, int] = {}
        taken = set()
        for candidate, label in zip(detection[close].tolist(), truth[close].tolist(), strict=True):
            if candidate not in hits and label not in taken:
                hits[candidate] = label
                taken.add(label)
        row[list(hits)] = list(hits.values())
    return matches
