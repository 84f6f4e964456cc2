"""Telling the scale of an image from the size of the objects in it."""

import math

import numpy as np

from geodet.arrays import Floats
from geodet.imagery.levels import Level
from geodet.imagery.raster import Raster
from geodet.imagery.view import View
from geodet.scanning.grid import plan_chips
from geodet.scanning.merge import merge
from geodet.scanning.scanner import Scanner

_TRIAL_STEPS = (0.5, 0.71, 1, 1.41, 2, 2.83, 4, 5.66, 8, 11.3, 16, 22.6)
_TRIAL_CHIPS = 4
_TRIAL_CHIP_PX = 512


def estimate_step(raster: Raster, scanner: Scanner) -> tuple[float, float]:
    """The source pixels to a model pixel at which objects have their usual size, and the evidence.

    The model runs on samples at a ladder of scales. Each confident box measures the scale by its
    size against its class's usual one, and counts only if that agrees with the rung that found
    it. Real objects agree with each other from rung to rung, and false alarms do not.
    """
    card = scanner.card
    usual = np.array([info.diagonal_px or np.nan for info in card.classes])
    thresholds = np.where(np.isnan(usual), np.inf, card.thresholds())
    if np.isinf(thresholds).all():
        return 1, 0
    votes: list[Floats] = [np.empty((2, 0))]
    levels: dict[int, Level] = {}
    for step in _TRIAL_STEPS:
        if step > 1 and min(raster.width, raster.height) / step < 2 * np.nanmin(usual):
            break
        octave = int(math.log2(max(step, 1)))
        levels = {octave: levels.get(octave) or raster.level(step)}
        view = View(raster, (step, step), levels[octave])
        chips = plan_chips(view, _TRIAL_CHIP_PX, card.margin_px // 2)
        # The golden ratio spreads the sample evenly without falling into one column of the grid.
        picks = (0.5 + np.arange(_TRIAL_CHIPS) * 0.618) % 1 * len(chips)
        sample = [chips[index] for index in np.unique(picks.astype(int))]
        found = merge(scanner.candidates(view, sample, thresholds).detections, view, card.nms_iou)
        measured = np.log(found.boxes.diagonals / usual[found.classes])
        agreement = np.exp(-0.5 * ((measured - math.log(step)) / 0.35) ** 2)
        # A few sure boxes must outweigh many doubtful ones.
        lowest = thresholds[found.classes]
        sureness = (found.scores - lowest) / np.maximum(1 - lowest, 0.01)
        votes.append(np.stack([measured, agreement * sureness**3]))

    measured, weights = np.concatenate(votes, axis=1)
    if not len(measured):
        return 1, 0
    trials = np.arange(measured.min(), measured.max() + 0.02, 0.02)
    support = np.exp(-0.5 * ((trials[:, None] - measured) / 0.15) ** 2) @ weights
    best = math.exp(trials[support.argmax()])
    return min(max(best, _TRIAL_STEPS[0]), _TRIAL_STEPS[-1]), float(support.max())
