"""Each box as a hit, a miss or a false alarm."""

from dataclasses import dataclass

import geopandas
import numpy as np
import pandas

from geodet.arrays import Ints
from geodet.boxes import Detections
from geodet.detection.findings import Findings
from geodet.evaluation.evaluation import Evaluation
from geodet.evaluation.matching import FALSE_ALARM, Truths, match
from geodet.evaluation.scoring import Comparison
from geodet.imagery.raster import Raster
from geodet.results.mapping import map_features, pixel_features
from geodet.sources.finding import Input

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
        found, matches, truths = each.found[reported], each.matches[0][reported], each.truths
        missed = ~truths.crowd
        missed[matches[matches >= 0]] = False
        misses = Detections(truths.boxes, np.full(len(missed), np.nan), truths.classes)[missed]
        outcomes.append(Outcomes(each, found[matches >= 0], misses, found[matches == FALSE_ALARM]))
    return outcomes


def confusion(outcomes: list[Outcomes], classes: int) -> Ints:
    """Counts by labelled class (rows) and reported class (columns); the last of each is nothing."""
    counts = np.zeros((classes + 1, classes + 1), int)
    for each in outcomes:
        np.add.at(counts, (each.hits.classes, each.hits.classes), 1)
        wrong, missed = each.false_alarms, each.misses
        # What is left over is matched again without regard to class.
        blind = Truths(missed.boxes, 0 * missed.classes, np.zeros(len(missed), bool))
        (partner,) = match(
            Detections(wrong.boxes, wrong.scores, 0 * wrong.classes), blind, np.array([0.5])
        )
        np.add.at(counts, (np.append(missed.classes, classes)[partner], wrong.classes), 1)
        np.add.at(counts[:, classes], np.delete(missed.classes, partner[partner >= 0]), 1)
    return counts


def outcome_layer(evaluation: Evaluation) -> geopandas.GeoDataFrame:
    """On the map if every image is, and otherwise in pixels."""
    findings, kinds = [], []
    for each in outcomes_of(evaluation):
        path = each.comparison.scene.path
        with Raster(path) as raster:
            boxes = Detections.concatenate(each.groups)
            findings.append(
                Findings(Input(str(path), path.name), boxes, placement=raster.placement)
            )
        kinds.append(np.repeat(OUTCOMES, [len(group) for group in each.groups]))
    names, first = evaluation.scores.names, findings[0].placement
    if first and all(each.placement for each in findings):
        layer = map_features(findings, names, first.crs)
    else:
        layer = pixel_features(findings, names)
    layer.insert(0, "outcome", pandas.Series(np.concatenate(kinds), dtype=str))
    return layer
