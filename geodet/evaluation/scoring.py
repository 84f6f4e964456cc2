"""Scoring whole scenes."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geodet.arrays import Ints
from geodet.boxes import Detections
from geodet.evaluation.matching import IOU_THRESHOLDS, Truths, match
from geodet.evaluation.metrics import Ranking
from geodet.imagery.raster import Raster
from geodet.labels.dataset import Scene
from geodet.models.card import class_key
from geodet.parallel import map_ahead
from geodet.scanning.scale import find_scale, view_for
from geodet.scanning.scanner import Progress, Scanner, no_progress

LOWEST_SCORE = 0.03


@dataclass(frozen=True)
class Comparison:
    """One scene's detections against its labels."""

    scene: Scene
    found: Detections
    truths: Truths
    matches: Ints


@dataclass(frozen=True)
class Scores:
    names: list[str]
    comparisons: list[Comparison]

    @cached_property
    def classes(self) -> dict[str, Ranking]:
        """The classes that have labels."""
        found = Detections.concatenate(each.found for each in self.comparisons)
        nothing = np.empty((len(IOU_THRESHOLDS), 0), int)
        matches = np.hstack([nothing, *(each.matches for each in self.comparisons)])
        labels = np.zeros(len(self.names), int)
        for each in self.comparisons:
            np.add.at(labels, each.truths.classes[~each.truths.crowd], 1)
        order = np.argsort(-found.scores, kind="stable")
        rankings = {}
        for index in np.flatnonzero(labels):
            own = order[found.classes[order] == index]
            ranking = Ranking(found.scores[own], matches[:, own], int(labels[index]))
            rankings[self.names[index]] = ranking
        return rankings

    @property
    def map50(self) -> float:
        return sum(ranking.ap50 for ranking in self.classes.values()) / max(len(self.classes), 1)

    @property
    def map(self) -> float:
        return sum(ranking.ap for ranking in self.classes.values()) / max(len(self.classes), 1)


def score(scenes: Sequence[Scene], found: Iterable[Detections], names: list[str]) -> Scores:
    """Compare each scene with its detections, whose classes index `names`.

    A detection counts only where its class is labelled.
    """
    indexes = {class_key(name): index for index, name in enumerate(names)}
    comparisons = []
    for scene, detections in zip(scenes, found, strict=True):
        known = {n: indexes[class_key(n)] for n in scene.labelled if class_key(n) in indexes}
        labels = [label for label in scene.labels if label.name in known]
        truths = Truths(
            np.array([label.box for label in labels], float).reshape(-1, 4),
            np.array([known[label.name] for label in labels], int),
            np.array([label.crowd for label in labels], bool),
        )
        counted = np.isin(detections.classes, list(known.values()))
        detections = detections[counted & scene.contains(detections.boxes)]
        comparisons.append(Comparison(scene, detections, truths, match(detections, truths)))
    return Scores(names, comparisons)


def score_model(
    scanner: Scanner, scenes: Sequence[Scene], progress: Progress = no_progress
) -> Scores:
    """Run the model over the scenes exactly as `detect` would, and score it."""
    card = scanner.card
    thresholds = np.full(len(card.classes), LOWEST_SCORE)

    def predict(scene: Scene) -> Detections:
        with Raster(scene.path) as raster:
            view = view_for(raster, card, find_scale(raster, scanner, scene.gsd_cm).gsd_cm)
            return scanner.scan(
                view, thresholds, None, scene.region, lambda done: progress(done / len(scenes))
            )

    scanner.sources = len(scenes)
    with ThreadPoolExecutor(scanner.workers) as pool:
        return score(scenes, map_ahead(pool, predict, scenes, 2 * scanner.workers), card.names)
