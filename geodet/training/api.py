"""`geodet.train`: from labels to a model file."""

import logging
import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pyproj import CRS

from geodet.arguments import known_keywords
from geodet.errors import InputError, Message, UsageError
from geodet.evaluation.evaluation import Evaluation
from geodet.extras import require_torch
from geodet.files import check_target, paths_among
from geodet.labels.dataset import Dataset
from geodet.labels.loading import load_dataset, mention_problems
from geodet.models.devices import choose_device
from geodet.models.model import Model
from geodet.models.store import load_model, save_model
from geodet.sources.finding import SourceLike
from geodet.sources.source import ReadOptions
from geodet.training.plan import TrainingOptions, TrainingPlan, plan_training
from geodet.vector.reading import LayerLike

if TYPE_CHECKING:
    from geodet.training.checkpoint import History

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    model: Model
    evaluations: list[Evaluation]
    """On the validation split, and then on the test split if there is one."""
    history: "History"
    base_map50: float | None
    """The starting model's validation score, if it knew all the classes."""
    report: Path


@known_keywords
def train(
    data: SourceLike,
    output: str | Path,
    *,
    labels: LayerLike | None = None,
    aoi: LayerLike | None = None,
    class_field: str | None = None,
    gsd_cm: float | None = None,
    bands: str | Sequence[int] | None = None,
    source_crs: str | int | CRS | None = None,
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
    """Train a detector. Call it again with the same arguments to resume a run that was killed.

    Args:
        data: A labelled data set, a TOML list of them, or imagery as `detect` takes it.
        output: The `.geodet` file to write. An HTML report goes beside it.
        labels: Outlines over the imagery (a file, GeoDataFrame, GeoSeries or shape), or label
            files that are kept apart from their images.
        aoi: The polygons in which every object is labelled.
        class_field: The field of `labels` that holds the class.
        gsd_cm, bands, source_crs: How to read the imagery, as for `detect`.
        preset: `fast`, `accurate` or `baseline`.
        from_model: A model to start from, with the same or other classes.
        minutes: How long the whole call is to take.
        steps: How many batches to train on.
        trainable_stages: Train only the last this many of the backbone's five stages.
        augment: Whether to vary the pose, scale and colour of crops.
        seed: Runs on the CPU with one seed and number of `steps` repeat exactly.
        device, overwrite, progress: As for `detect`.
        started: The `time.monotonic` from which `minutes` count. By default, now.

    Returns:
        The `model`, its `evaluations` on held-out data, and the path of its `report`.

    Raises:
        GeodetError: For bad input, or if PyTorch is not installed.
    """
    started = started or time.monotonic()
    options = TrainingOptions.parse(
        preset=preset,
        trainable_stages=trainable_stages,
        minutes=minutes,
        steps=steps,
        augment=augment,
        seed=seed,
    )
    reading = ReadOptions.parse(bands=bands, source_crs=source_crs, gsd_cm=gsd_cm)
    require_torch("Training")
    if (output := Path(output)).suffix != ".geodet":
        raise UsageError(f"A model file ends in .geodet, unlike {output}.", "output")
    for path in (output, output.with_suffix(".html")):
        check_target(path, overwrite, paths_among(from_model))

    base = None if from_model is None else load_model(from_model)
    dataset = load_dataset(data, labels, aoi=aoi, class_field=class_field, reading=reading)
    mention_problems(dataset)
    plan = plan_training(dataset, output.stem, options, base)
    deadline = math.inf if minutes is None else started + 60 * minutes
    return _carry_out(plan, output, overwrite, choose_device(device), deadline, progress)


def _carry_out(
    plan: TrainingPlan,
    output: Path,
    overwrite: bool,
    device: str,
    deadline: float,
    progress: bool | None,
) -> Trained:
    from geodet.evaluation.report import write_report
    from geodet.training import stages

    if not any(scene.objects for scene in plan.dataset.split("valid")):
        name = plan.dataset.name
        raise InputError(f"{name} has too few labelled objects to hold any out for validation.")
    further = _scoring_sets(plan.dataset)
    _announce(plan, device)
    base_map50 = stages.score_base(plan, device)

    work = output.with_name(f"{output.name}.work")
    with stages.prepare(plan, work) as sampler:
        network, history = stages.fit(plan, sampler, further, device, deadline, work, progress)
        model, evaluations = stages.finish(plan, network, sampler, further, device, deadline)
    save_model(model, output, overwrite)
    report = output.with_suffix(".html")
    write_report(evaluations[-1], report, history.losses, history.validations, overwrite)
    shutil.rmtree(work, ignore_errors=True)
    return Trained(model, evaluations, history, base_map50, report)


def _scoring_sets(dataset: Dataset) -> list[Dataset]:
    """The further data that a recipe's `score_on` lists, each named by its own description."""
    sets = map(load_dataset, dataset.training.score_on)
    return [replace(each, name=each.model.description or each.name) for each in sets]


def _announce(plan: TrainingPlan, device: str) -> None:
    card, dataset = plan.card, plan.dataset
    counts = (sum(len(scene.objects) for scene in dataset.split(s)) for s in ("train", "valid"))
    message = "Training on %d objects and validating on %d, at %s, on %s. Classes: %s. Boxes: %s."
    boxes = "rotated" if card.rotated else "upright"
    log.info(message, *counts, card.scale_text, device, ", ".join(card.names), boxes)
    if card.gsd_cm is None:
        advice = "With no known scale, the model will suit only imagery like this. See $gsd_cm."
        log.info(Message(advice, "gsd_cm"))
