"""What `train` promises of its time, and what it measures for the model's card."""

import time
from dataclasses import replace

import cv2
import pytest
import torch
from torch.nn import functional

import geodet
from geodet.labels.loading import load_dataset
from geodet.models.card import Card, ClassInfo
from geodet.network.detector import Detector
from geodet.training import calibration
from tests.helpers import (
    TINY_MODEL,
    BlobRunner,
    blob_model,
)


def test_minutes_are_kept_and_mostly_used(tmp_path, plot, monkeypatch):
    """On a clock that only work moves, so that the machine's speed does not matter."""
    now = [1000.0]

    def costing(seconds, function):
        def timed(*arguments, **options):
            now[0] += seconds
            return function(*arguments, **options)

        return timed

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(torch.optim.AdamW, "step", costing(20, torch.optim.AdamW.step))
    monkeypatch.setattr(torch.onnx, "export", costing(30, torch.onnx.export))
    raster, labels = plot
    geodet.train(raster, tmp_path / "m.geodet", labels=labels, from_model=TINY_MODEL, minutes=5)
    assert 270 <= now[0] - 1000 <= 300


class Averaging(Detector):
    """Scores each cell by the mean brightness within `reach` pixels of it."""

    def __init__(self, reach):
        super().__init__(geodet.load_model(TINY_MODEL).card.architecture, 1)
        self.reach = reach

    def forward(self, images):
        outputs = super().forward(images)
        bright = images[:, None, 0, :, 0].float() / 255
        means = functional.avg_pool1d(bright, 2 * self.reach + 1, 1, self.reach)
        logits = 20 * means[:, 0, outputs.anchors[:, 0].long(), None] - 19
        return outputs._replace(logits=logits)


@pytest.mark.parametrize(
    ("reach", "largest_px", "margin"), [(20, 30, 32), (90, 30, 96), (20, 120, 64)]
)
def test_the_margin_covers_what_the_network_sees_and_half_an_object(reach, largest_px, margin):
    crops = torch.full((1, *[calibration.MARGIN_CROP_PX] * 2, 3), 255, dtype=torch.uint8)
    card = Card("", [], largest_px=largest_px)
    assert calibration.measure_margin(Averaging(reach).eval(), crops, card) == margin


class ShortSighted(BlobRunner):
    """Finds no object that is narrower than `least_px`."""

    def __init__(self, least_px):
        super().__init__()
        self.kernel = cv2.getStructuringElement(cv2.MORPH_RECT, (least_px, 1))

    def _find(self, image, threshold):
        return super()._find(cv2.morphologyEx(image, cv2.MORPH_OPEN, self.kernel), threshold)


@pytest.mark.parametrize(("least_px", "coarsest"), [(27, 10), (23, 12.5), (3, 17.5)])
def test_the_coarsest_resolution_is_the_last_that_needs_no_enlarging(plot, least_px, coarsest):
    model = blob_model(coarsest_gsd_cm=10, classes=[ClassInfo("hut"), ClassInfo("pool")])
    model._start = lambda device: ShortSighted(least_px)
    dataset = load_dataset(*plot)
    dataset = replace(dataset, scenes=[replace(each, split="valid") for each in dataset.scenes])
    measured, _ = calibration.calibrated(model, dataset, [], "cpu", float("inf"))
    assert measured.card.coarsest_gsd_cm == coarsest
