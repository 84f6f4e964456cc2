"""The scale at which a model looks at a raster."""

import math

import numpy as np

from geodet.arrays import Floats
from geodet.errors import InputError
from geodet.imagery.levels import Level
from geodet.imagery.raster import Raster
from geodet.imagery.view import View
from geodet.models.card import Card
from geodet.scanning.grid import plan_chips
from geodet.scanning.merge import merge
from geodet.scanning.scanner import Scanner
from geodet.sources.source import Imagery, Scale

MAX_ENLARGEMENT = 2
_TRIAL_STEPS = (0.5, 0.71, 1, 1.41, 2, 2.83, 4, 5.66, 8, 11.3, 16, 22.6)
_TRIAL_CHIPS = 4
_TRIAL_CHIP_PX = 512


def find_scale(imagery: Imagery, scanner: Scanner) -> Scale:
    """The recorded scale or, if there is none and the model needs one, an estimate."""
    if imagery.scale is not None:
        return imagery.scale
    preferred = scanner.card.gsd_cm
    if preferred is None:
        return Scale(None, "none")
    if (step := _estimate_step(imagery.raster, scanner)) is None:
        return Scale((preferred, preferred), "guess")
    return Scale((preferred / step, preferred / step), "estimate")


def view_for(raster: Raster, card: Card, gsd_cm: tuple[float, float] | None) -> View:
    """The raster at the model's preferred resolution, enlarged only if it is past its range."""
    if card.gsd_cm is None or gsd_cm is None:
        return View(raster, (1 / card.pixel_factor, 1 / card.pixel_factor))
    coarsest = card.coarsest_gsd_cm or card.gsd_cm
    if max(gsd_cm) > coarsest * MAX_ENLARGEMENT:
        own = f"{max(gsd_cm):.0f} cm" if max(gsd_cm) < 1000 else f"{max(gsd_cm) / 100:,.0f} m"
        raise InputError(
            f"{raster.path} is too coarse: {own}/px, where the model {card.name} works at "
            f"{card.gsd_cm:.3g} cm/px and takes at most {coarsest * MAX_ENLARGEMENT:.3g} cm/px."
        )
    target = min(max(*gsd_cm, card.gsd_cm), coarsest)
    return View(raster, (target / gsd_cm[0], target / gsd_cm[1]))


def _estimate_step(raster: Raster, scanner: Scanner) -> float | None:
    """The source pixels to a model pixel at which objects have their usual size, if any show.

    The model runs on samples at a ladder of scales. Each confident box measures the scale by its
    size against its class's usual one, and counts only if that agrees with the rung that found
    it. Real objects agree with each other from rung to rung, and false alarms do not.
    """
    card = scanner.card
    usual = np.array([info.diagonal_px or np.nan for info in card.classes])
    thresholds = np.where(np.isnan(usual), np.inf, card.thresholds())
    if np.isinf(thresholds).all():
        return None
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
        votes.append(np.stack([measured, agreement * found.scores**8]))

    measured, weights = np.concatenate(votes, axis=1)
    if not len(measured):
        return None
    trials = np.arange(measured.min(), measured.max() + 0.02, 0.02)
    support = np.exp(-0.5 * ((trials[:, None] - measured) / 0.15) ** 2) @ weights
    return min(max(math.exp(trials[support.argmax()]), _TRIAL_STEPS[0]), _TRIAL_STEPS[-1])
