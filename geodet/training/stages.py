"""Carrying out a training plan: prepare, fit, finish."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from geodet.evaluation.evaluation import Evaluation
from geodet.evaluation.scoring import score_model, score_on
from geodet.labels.dataset import Dataset
from geodet.models.model import Model
from geodet.models.packing import pack
from geodet.models.torch_runner import TorchRunner
from geodet.network.detector import Detector
from geodet.progress import progress_bar
from geodet.scanning.scale import UnknownScaleError
from geodet.scanning.scanner import Scanner
from geodet.training import calibration
from geodet.training.checkpoint import History
from geodet.training.loop import Budget, Trainer
from geodet.training.patches import cut_patches
from geodet.training.plan import TrainingPlan
from geodet.training.sampling import Sampler, crop_size
from geodet.training.transfer import starting_network

_QUANTISING_BATCHES = 4


def score_base(plan: TrainingPlan, device: str) -> float | None:
    """The validation AP50 of the model to start from, if that knows all the classes."""
    base = plan.base
    if base is None or any(base.card.index(name) is None for name in plan.card.names):
        return None
    try:
        return score_on(base, plan.dataset.split("valid"), device).map50
    except UnknownScaleError:  # plain images in which it sees too little, so it has no score
        return None


@contextmanager
def prepare(plan: TrainingPlan, work: Path) -> Iterator[Sampler]:
    """Resample the training imagery into the folder `work`, to draw batches from."""
    options = plan.options
    with cut_patches(plan.dataset.split("train"), plan.card, work / "patches.rgba") as patches:
        crop_px = crop_size(plan.boxes, patches)
        batch_size = max(options.preset.batch_pixels // crop_px**2, 2)
        yield Sampler(patches, plan.card, crop_px, batch_size, options.seed, options.augment)


def fit(
    plan: TrainingPlan,
    sampler: Sampler,
    further: Sequence[Dataset],
    device: str,
    deadline: float,
    work: Path,
    progress: bool | None,
) -> tuple[Detector, History]:
    """Train, leaving time before the deadline to finish and to score the `further` data sets."""
    held_out = plan.dataset.split("valid")
    torch.manual_seed(plan.options.seed)
    network = starting_network(plan.card, plan.base)

    def validate(candidate: Detector) -> dict[str, float]:
        runner = TorchRunner(candidate, device, batch_size=1 if device == "cpu" else 8)
        with Scanner(Model(plan.card, b"", b""), runner=runner) as scanner:
            scores = score_model(scanner, held_out)
        return {"map50": scores.map50, "map": scores.map}

    # Finishing costs about two validations, and other scored data its share of one.
    scored = len(plan.dataset.split("test")) + sum(len(each.scenes) for each in further)
    end = None if deadline == math.inf else deadline - _exporting_seconds(network, plan)
    budget = Budget(plan.options.steps, end, validations_after=2 + scored / len(held_out))
    with progress_bar("Training", progress) as bar:

        def show(history: History) -> None:
            if history.validations:
                bar.set_postfix_str(f"AP50 {history.validations[-1]['map50']:.3f}", refresh=False)
            bar.update(history.done - bar.n)

        checkpoint = work / "checkpoint.safetensors"
        preset = plan.options.preset
        trainer = Trainer(sampler, preset, device, validate, checkpoint, plan.fingerprint, show)
        return trainer.fit(network, budget)


def finish(
    plan: TrainingPlan,
    network: Detector,
    sampler: Sampler,
    further: Sequence[Dataset],
    device: str,
    deadline: float,
) -> tuple[Model, list[Evaluation]]:
    """Make the CPU graph, and measure what the card promises."""
    crops = sampler.around_objects(16, calibration.MARGIN_CROP_PX).to(device)
    card = replace(plan.card, margin_px=calibration.measure_margin(network, crops, plan.card))
    typical = [crop.numpy() for n in range(_QUANTISING_BATCHES) for crop in sampler.batch(n).images]
    model = calibration.fastest_form(pack(network, card), typical, plan.dataset.split("valid"))
    return calibration.calibrated(model, plan.dataset, further, device, deadline)


def _exporting_seconds(network: Detector, plan: TrainingPlan) -> float:
    """Exporting takes seconds on one machine and a minute on another, so it is rehearsed.

    The real export is quicker, and leaves the difference for quantising and the report.
    """
    started = time.monotonic()
    pack(network, plan.card)
    return 1.3 * (time.monotonic() - started) + 3
