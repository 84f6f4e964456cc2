"""`geodet.train`: from labels to a model file."""

import hashlib
import logging
import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from geodet.errors import InputError, OutputError, UsageError, reason
from geodet.evaluation.evaluation import Evaluation
from geodet.evaluation.scoring import score_model
from geodet.files import check_target
from geodet.labels.dataset import Dataset, Scene
from geodet.labels.loading import load_dataset, mention_problems
from geodet.labels.splitting import with_splits
from geodet.models.card import Card
from geodet.models.devices import choose_device
from geodet.models.model import Model
from geodet.models.packing import pack
from geodet.models.store import load_model, save_model
from geodet.models.torch_runner import TorchRunner
from geodet.network.detector import Detector
from geodet.progress import progress_bar
from geodet.scanning.scanner import Scanner
from geodet.training import calibration
from geodet.training.checkpoint import Record
from geodet.training.design import crop_size, design_card
from geodet.training.loop import Budget, Trainer
from geodet.training.patches import cut_patches
from geodet.training.presets import PRESETS, Preset
from geodet.training.recipe import described, recipe_setting, scoring_sets
from geodet.training.sampling import Sampler
from geodet.training.transfer import starting_network
from geodet.version import VERSION

log = logging.getLogger(__name__)

_QUANTISING_BATCHES = 4
_FINE_TUNING_RATE = 0.4


@dataclass(frozen=True)
class Trained:
    model: Model
    evaluations: list[Evaluation]
    """On the validation split, and then on the test split if there is one."""
    record: Record
    base_map50: float | None
    """The starting model's validation score, if it knew all the classes."""
    report: Path


def train(
    data: str | Path,
    output: str | Path,
    *,
    labels: str | Path | None = None,
    aoi: str | Path | None = None,
    class_field: str | None = None,
    gsd_cm: float | None = None,
    preset: str = "fast",
    from_model: str | Path | Model | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    trainable_stages: int | None = None,
    augment: bool = True,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | None = False,
    started: float | None = None,
) -> Trained:
    """Train a detector and write it to `output`, with an HTML report beside it.

    `minutes` bounds the whole call, counted from `started` (`time.monotonic`) if that is given.
    Call it again with the same arguments to resume a run that was killed.
    """
    deadline = math.inf if minutes is None else (started or time.monotonic()) + 60 * minutes
    settings = _preset(preset, trainable_stages, minutes, steps)
    output = Path(output)
    if output.suffix != ".geodet":
        raise UsageError(f"A model file ends in .geodet, unlike {output}.")
    report = output.with_suffix(".html")
    check_target(output, overwrite, [from_model] if isinstance(from_model, str | Path) else [])
    check_target(report, overwrite)
    device = choose_device(device)
    base = None if from_model is None else load_model(from_model)
    if base is not None:  # what it knows is worth keeping
        settings = replace(settings, learning_rate=_FINE_TUNING_RATE * settings.learning_rate)

    dataset = with_splits(load_dataset(data, labels, aoi, gsd_cm, class_field))
    mention_problems(dataset)
    scenes, held_out = dataset.split("train"), dataset.split("valid")
    if not any(scene.objects for scene in held_out):
        raise InputError(f"{data} has too few labelled objects to hold any out for validation.")
    resolution = recipe_setting(dataset, "gsd_cm")
    card, shapes = design_card(
        output.stem, dataset.classes, scenes, settings, base.card if base else None, resolution
    )
    card = described(card, dataset.card)
    further = scoring_sets(dataset, Path(data))
    _announce(dataset, card, device)
    if minutes is None and steps is None:
        steps = int(recipe_setting(dataset, "steps") or settings.steps)
    base_map50 = None
    if base is not None and all(base.card.index(name) is not None for name in card.names):
        base_map50 = calibration.score_on(base, held_out, device).map50

    torch.manual_seed(seed)
    network = starting_network(card, base)
    work = output.with_name(f"{output.name}.work")
    try:
        work.mkdir(exist_ok=True)
        patches = cut_patches(scenes, card, work / "patches.rgba")
    except OSError as error:
        raise OutputError(f"Cannot write to {work}: {reason(error)}.") from error
    crop_px = crop_size(shapes, patches)
    sampler = Sampler(patches, crop_px, max(settings.batch_pixels // crop_px**2, 2), seed, augment)

    def validate(candidate: Detector) -> dict[str, float]:
        runner = TorchRunner(candidate, device, batch_size=1 if device == "cpu" else 8)
        with Scanner(Model(card, b"", b""), runner=runner) as scanner:
            scores = score_model(scanner, held_out)
        return {"map50": scores.map50, "map": scores.map}

    # What follows the loop costs about two validations, and other scored data its share of one.
    scored = len(dataset.split("test")) + sum(len(each.scenes) for each in further)
    after = 2 + scored / len(held_out)
    budget = Budget(steps, deadline - _finishing_seconds(network, card) if minutes else None, after)
    run = (VERSION, card, settings, minutes, steps, augment, seed, base and base.weights)
    with progress_bar("Training", progress) as bar:

        def show(record: Record) -> None:
            if record.validations:
                bar.set_postfix_str(f"AP50 {record.validations[-1]['map50']:.3f}", refresh=False)
            bar.update(record.done - bar.n)

        checkpoint = work / "checkpoint.safetensors"
        fingerprint = _fingerprint(dataset.scenes, run)
        trainer = Trainer(sampler, settings, device, validate, checkpoint, fingerprint, show)
        network, record = trainer.fit(network, budget)

    crops = sampler.around_objects(16, calibration.MARGIN_CROP_PX).to(device)
    card = replace(card, margin_px=calibration.measure_margin(network, crops, card))
    typical = [crop.numpy() for n in range(_QUANTISING_BATCHES) for crop in sampler.batch(n).images]
    model = calibration.fastest_form(pack(network, card), typical, held_out)
    model, evaluations = calibration.calibrated(model, dataset, further, device, deadline)
    save_model(model, output)
    evaluations[-1].write_report(report, record.losses, record.validations)
    shutil.rmtree(work, ignore_errors=True)
    return Trained(model, evaluations, record, base_map50, report)


def _preset(
    name: str, trainable_stages: int | None, minutes: float | None, steps: int | None
) -> Preset:
    if name not in PRESETS:
        raise UsageError(f"--preset is {name!r}. Choose from: {', '.join(PRESETS)}.")
    for option, value in (("--minutes", minutes), ("--steps", steps)):
        if value is not None and not 0 < value < math.inf:
            raise UsageError(f"{option} must be above 0, not {value}.")
    if trainable_stages is None:
        return PRESETS[name]
    if not 0 <= trainable_stages <= 5:
        raise UsageError(f"--trainable-stages must be from 0 to 5, not {trainable_stages}.")
    return replace(PRESETS[name], trainable_stages=trainable_stages)


def _announce(dataset: Dataset, card: Card, device: str) -> None:
    counts = (sum(len(scene.objects) for scene in dataset.split(s)) for s in ("train", "valid"))
    message = "Training on %d objects and validating on %d, at %s, on %s. Classes: %s."
    log.info(message, *counts, card.scale_text, device, ", ".join(card.names))
    if card.gsd_cm is None:
        log.info("With no known scale, the model will suit only imagery like this. See --gsd-cm.")


def _finishing_seconds(network: Detector, card: Card) -> float:
    """Exporting takes seconds on one machine and a minute on another, so it is rehearsed.

    The real export is quicker, and leaves the difference for quantising and the report.
    """
    started = time.monotonic()
    pack(network, card)
    return 1.3 * (time.monotonic() - started) + 3


def _fingerprint(scenes: Sequence[Scene], settings: object) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for scene in scenes:
        file, names = scene.path.stat(), [(label.name, label.crowd) for label in scene.labels]
        facts = (scene.split, scene.gsd_cm, scene.weight, file.st_size, file.st_mtime, names)
        digest.update(repr(facts).encode() + scene.boxes.tobytes() + scene.area.wkb)
    return digest.hexdigest()
