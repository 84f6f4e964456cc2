"""Measuring what a trained model's card promises."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from geodet.arrays import Pixels
from geodet.evaluation.evaluation import Evaluation
from geodet.evaluation.scoring import Scores, score_model, score_on
from geodet.imagery.view import CELL_PX
from geodet.imagery.window import round_up
from geodet.labels.dataset import Dataset, Scene
from geodet.models.card import Card
from geodet.models.model import Model
from geodet.models.quantising import quantise
from geodet.models.runner import Candidates, Runner
from geodet.network.detector import Detector
from geodet.scanning.scanner import Scanner

log = logging.getLogger(__name__)

MARGIN_CROP_PX = 448
_SCORING_SECONDS = 25
_COARSER = (1.25, 1.5, 1.75)
_TOLERATED_AP50_LOSS = 0.01
_TOLERATED_ROUNDING_LOSS = 0.005
_TOLERATED_SCORE_CHANGE = 0.02


@torch.inference_mode()
def measure_margin(network: Detector, crops: Tensor, card: Card) -> int:
    """The least context with which the first cells of a core score as they do with no seam.

    `crops` have an object at their centre. A seam is put just left of it, which is the worst side
    because strided convolutions centre a cell's view on its top-left pixel.
    """
    seam = MARGIN_CROP_PX // 2

    def first_cells(margin: int) -> Tensor:
        logits, _, anchors = network(crops[:, 64:-64, seam - margin : -96])
        return network.scores(logits[:, (anchors[:, 0] - margin) // CELL_PX == 0])

    seamless = first_cells(seam)
    least = min(round_up((card.largest_px or 0) / 2 + 1, CELL_PX), seam)
    for margin in range(least, seam, CELL_PX):
        scores = first_cells(margin)
        change = (scores - seamless).abs()[torch.maximum(scores, seamless) > 0.2]
        if not len(change) or change.quantile(0.99) <= _TOLERATED_SCORE_CHANGE:
            return margin
    return seam


def fastest_form(model: Model, typical: Iterable[Pixels], scenes: Sequence[Scene]) -> Model:
    """The model with its CPU graph in integers, unless that costs accuracy on the scenes."""
    rounded = Model(model.card, quantise(model.graph, typical), model.weights)
    before, after = (score_on(each, scenes, "cpu") for each in (model, rounded))
    log.info("Validation AP50: %.3f in floats, %.3f in integers.", before.map50, after.map50)
    return rounded if before.map50 - after.map50 <= _TOLERATED_ROUNDING_LOSS else model


def calibrated(
    model: Model, dataset: Dataset, further: Sequence[Dataset], device: str, deadline: float
) -> tuple[Model, list[Evaluation]]:
    """Fill in the card from the finished model, run as users will run it."""
    coarsest = _coarsest_gsd_cm(model, dataset.split("valid"), device, deadline - _SCORING_SECONDS)
    model = model.with_card(replace(model.card, coarsest_gsd_cm=coarsest))
    splits = [split for split in ("valid", "test") if dataset.split(split)]
    scores = {split: score_on(model, dataset.split(split), device) for split in splits}
    card = _with_thresholds(model.card, scores["valid"])
    evaluations = [Evaluation.of_model(scores[s], card, dataset.name, s) for s in splits]
    entries = [evaluation.card_entry() for evaluation in evaluations]
    for each in further:
        split, scenes = each.to_score(None)
        evaluation = Evaluation.of_model(score_on(model, scenes, device), card, each.name, split)
        entries.append(evaluation.card_entry(each.name))
    return model.with_card(replace(card, scores=entries)), evaluations


def _with_thresholds(card: Card, scores: Scores) -> Card:
    best = {name: ranking.for_counting() for name, ranking in scores.by_centre.items()}
    classes = [
        replace(info, threshold=point.threshold) if (point := best.get(info.name)) else info
        for info in card.classes
    ]
    return replace(card, classes=classes)


def _coarsest_gsd_cm(
    model: Model, scenes: Sequence[Scene], device: str, deadline: float
) -> float | None:
    """The coarsest resolution, of those tried by the deadline, that is not worth enlarging."""
    coarsest = preferred = model.card.gsd_cm
    for factor in _COARSER:
        if preferred is None or time.monotonic() > deadline:
            break
        gsd_cm = round(preferred * factor, 1)
        coarse = model.with_card(replace(model.card, gsd_cm=gsd_cm, coarsest_gsd_cm=gsd_cm))
        with Scanner(coarse, runner=_Enlarging(model.runner(device), factor)) as scanner:
            enlarged = score_model(scanner, scenes).map50
        if score_on(coarse, scenes, device).map50 < enlarged - _TOLERATED_AP50_LOSS:
            break
        coarsest = gsd_cm
    return coarsest


class _Enlarging:
    """A runner that enlarges chips first, as detection would enlarge imagery that coarse."""

    batch_size = 1

    def __init__(self, runner: Runner, factor: float) -> None:
        self.device, self._runner, self._factor = runner.device, runner, factor

    def __call__(self, images: Sequence[Pixels], threshold: float) -> list[Candidates]:
        (image,), factor = images, self._factor
        large = cv2.resize(image, None, fx=factor, fy=factor)
        padding = [(0, -side % CELL_PX) for side in large.shape[:2]]
        ((found, origins, _),) = self._runner([np.pad(large, [*padding, (0, 0)])], threshold)
        return [Candidates(found.with_boxes(found.boxes.scaled(1 / factor)), origins / factor)]
