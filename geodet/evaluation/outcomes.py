"""Each box as a hit, a miss or a false alarm."""

from dataclasses import dataclass, replace

import geopandas
import numpy as np
import pandas

from geodet.arrays import Ints
from geodet.boxes import Detections, GroundTruth
from geodet.evaluation.evaluation import Evaluation
from geodet.evaluation.matching import FALSE_ALARM, match
from geodet.evaluation.scoring import Comparison
from geodet.models.card import ClassInfo
from geodet.results.mapping import ImageDetections, map_features, pixel_features

OUTCOMES = ("hit", "miss", "false alarm")


@dataclass(frozen=True)
class Outcomes:
    """One scene's boxes at IoU 0.5 and the thresholds in use. A miss has no confidence."""

    comparison: Comparison
    hits: Detections
    misses: Detections
    false_alarms: Detections

    @property
    def groups(self) -> tuple[Detections, Detections, Detections]:
        """In the order of `OUTCOMES`."""
        return self.hits, self.misses, self.false_alarms


def outcomes_of(evaluation: Evaluation) -> list[Outcomes]:
    thresholds = np.array([evaluation.thresholds[name] for name in evaluation.scores.names])
    outcomes = []
    for each in evaluation.scores.comparisons:
        reported = each.found.scores >= thresholds[each.found.classes]
        found, matches, truth = each.found[reported], each.matches[0][reported], each.truth
        missed = ~truth.crowd
        missed[matches[matches >= 0]] = False
        misses = Detections(truth.boxes, np.full(len(missed), np.nan), truth.classes)[missed]
        outcomes.append(Outcomes(each, found[matches >= 0], misses, found[matches == FALSE_ALARM]))
    return outcomes


def confusion(outcomes: list[Outcomes], classes: int) -> Ints:
    """Counts by labelled class (rows) and reported class (columns); the last of each is nothing."""
    counts = np.zeros((classes + 1, classes + 1), int)
    for each in outcomes:
        np.add.at(counts, (each.hits.classes, each.hits.classes), 1)
        wrong, missed = each.false_alarms, each.misses
        # What is left over is matched again without regard to class.
        neither = np.zeros(len(missed), bool)
        blind = GroundTruth(missed.boxes.envelopes, 0 * missed.classes, neither, neither)
        (partner,) = match(replace(wrong, classes=0 * wrong.classes), blind, np.array([0.5]))
        np.add.at(counts, (np.append(missed.classes, classes)[partner], wrong.classes), 1)
        np.add.at(counts[:, classes], np.delete(missed.classes, partner[partner >= 0]), 1)
    return counts


def outcome_layer(evaluation: Evaluation) -> geopandas.GeoDataFrame:
    """On the map if every image is, and otherwise in pixels."""
    images, kinds = [], []
    for each in outcomes_of(evaluation):
        scene, boxes = each.comparison.scene, Detections.concatenate(each.groups)
        with scene.source.open() as imagery:
            placement = imagery.raster.placement
        images.append(ImageDetections(scene.source.name, boxes, scene.size, placement))
        kinds.append(np.repeat(OUTCOMES, [len(group) for group in each.groups]))
    classes, first = list(map(ClassInfo, evaluation.scores.names)), images[0].placement
    if first and all(each.placement for each in images):
        layer = map_features(images, classes, first.crs)
    else:
        layer = pixel_features(images, classes)
    layer.insert(0, "outcome", pandas.Series(np.concatenate(kinds), dtype=str))
    return layer
