"""Scoring whole scenes."""

import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geodet.arrays import Ints
from geodet.boxes import OTHER_CLASS, Detections, GroundTruth
from geodet.errors import Message
from geodet.evaluation.matching import IOU_THRESHOLDS, match, match_centres
from geodet.evaluation.metrics import Ranking
from geodet.labels.dataset import Scene
from geodet.models.card import class_key
from geodet.models.model import Model
from geodet.parallel import map_ahead
from geodet.progress import Progress, no_progress, part_of
from geodet.scanning.scale import UnknownScaleError, find_scale, search_view, shared_scales
from geodet.scanning.scanner import Scanner
from geodet.sources.source import Scale

log = logging.getLogger(__name__)

LOWEST_SCORE = 0.03


@dataclass(frozen=True)
class Comparison:
    """One scene's detections against its labels."""

    scene: Scene
    found: Detections
    truth: GroundTruth
    matches: Ints
    """A row for each IoU threshold, as `match` gives them, and a last one by centres."""


@dataclass(frozen=True)
class Scores:
    names: list[str]
    comparisons: list[Comparison]

    @cached_property
    def classes(self) -> dict[str, Ranking]:
        """By IoU, for the classes that have labels."""
        return self._rankings(slice(None, -1))

    @cached_property
    def by_centre(self) -> dict[str, Ranking]:
        return self._rankings(slice(-1, None))

    @property
    def rotated(self) -> bool:
        """Whether any label was scored by the IoU of rotated boxes."""
        return any(each.truth.oriented.any() for each in self.comparisons)

    @property
    def map50(self) -> float:
        return sum(ranking.ap50 for ranking in self.classes.values()) / max(len(self.classes), 1)

    @property
    def map(self) -> float:
        return sum(ranking.ap for ranking in self.classes.values()) / max(len(self.classes), 1)

    def _rankings(self, rows: slice) -> dict[str, Ranking]:
        found = Detections.concatenate(each.found for each in self.comparisons)
        nothing = np.empty((len(IOU_THRESHOLDS) + 1, 0), int)
        matches = np.hstack([nothing, *(each.matches for each in self.comparisons)])
        labels = np.zeros(len(self.names), int)
        for each in self.comparisons:
            np.add.at(labels, each.truth.classes[~each.truth.crowd], 1)
        order = np.argsort(-found.scores, kind="stable")
        rankings = {}
        for index in np.flatnonzero(labels):
            own = order[found.classes[order] == index]
            ranking = Ranking(found.scores[own], matches[rows, own], int(labels[index]))
            rankings[self.names[index]] = ranking
        return rankings


def score(scenes: Sequence[Scene], found: Iterable[Detections], names: list[str]) -> Scores:
    """Compare each scene with its detections, whose classes index `names`.

    A detection counts only where its class is labelled. Detections of a class that are all upright
    are compared with the envelopes of its labels.
    """
    indexes = {class_key(name): index for index, name in enumerate(names)}
    found = list(found)
    every = Detections.concatenate(found)
    turned = every.classes[~every.boxes.is_upright]
    rotated = [name for index, name in enumerate(names) if index in turned]
    comparisons = []
    for scene, detections in zip(scenes, found, strict=True):
        truth = scene.truth(names, rotated)
        truth = truth[truth.classes != OTHER_CLASS]
        labelled = [indexes.get(class_key(name), len(names)) for name in scene.labelled]
        counted = np.isin(detections.classes, labelled) & scene.contains(detections.boxes)
        detections = detections[counted]
        matches = np.vstack([match(detections, truth), match_centres(detections, truth)])
        comparisons.append(Comparison(scene, detections, truth, matches))
    return Scores(names, comparisons)


def score_on(
    model: Model, scenes: Sequence[Scene], device: str, progress: Progress = no_progress
) -> Scores:
    with Scanner(model, device, images=len(scenes)) as scanner:
        return score_model(scanner, scenes, progress)


def score_model(
    scanner: Scanner, scenes: Sequence[Scene], progress: Progress = no_progress
) -> Scores:
    """Run the model over the scenes exactly as `detect` would, and score it."""
    card = scanner.card
    thresholds = np.full(len(card.classes), LOWEST_SCORE)

    def predict(scene: Scene, scale: Scale | None) -> Detections:
        share = part_of(progress, 1 / len(scenes))
        if scale is None:
            share(1)
            return Detections()
        with scene.source.open() as imagery:
            view = search_view(imagery, card, scale)
            return scanner.scan(view, thresholds, None, scene.region, share).detections

    with ThreadPoolExecutor(scanner.workers) as pool:
        pairs = list(zip(scenes, _scales(scanner, scenes, pool), strict=True))
        found = map_ahead(pool, lambda pair: predict(*pair), pairs, 2 * scanner.workers)
        return score(scenes, found, card.names)


def _scales(scanner: Scanner, scenes: Sequence[Scene], pool: Executor) -> list[Scale | None]:
    """Each scene's scale, or None for one that `detect` would skip for want of it."""
    errors = []

    def own_scale(scene: Scene) -> Scale | None:
        try:
            with scene.source.open() as imagery:
                return find_scale(imagery, scanner)
        except UnknownScaleError as error:
            errors.append(error)
            return None

    own = list(zip(scenes, pool.map(own_scale, scenes), strict=True))
    if errors and len(errors) == len(scenes):
        raise errors[0]
    shared = shared_scales((scene.size, scale) for scene, scale in own if scale)
    scales = [
        scale if scale and scale.basis != "guess" else shared.get(scene.size, scale)
        for scene, scale in own
    ]
    if unknown := scales.count(None):
        advice = f"{unknown} image(s) of no known scale are scored as unsearched. Pass $gsd_cm."
        log.warning(Message(advice, "gsd_cm"))
    return scales
