"""What a training run will do, settled before it starts. This needs no PyTorch."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Self

from geodet.arguments import check_range, suggestion
from geodet.boxes import Boxes
from geodet.errors import InputError, UsageError
from geodet.labels.dataset import Dataset, ModelNotes
from geodet.labels.splitting import with_splits
from geodet.models.card import Card
from geodet.models.model import Model
from geodet.training.design import design_card
from geodet.training.presets import PRESETS, Preset
from geodet.version import VERSION

_FINE_TUNING_RATE = 0.4


@dataclass(frozen=True)
class TrainingOptions:
    preset: Preset = PRESETS["fast"]
    minutes: float | None = None
    steps: int | None = None
    augment: bool = True
    seed: int = 0

    @classmethod
    def parse(
        cls,
        *,
        preset: str,
        trainable_stages: int | None,
        minutes: float | None,
        steps: int | None,
        augment: bool,
        seed: int,
    ) -> Self:
        """From options as users give them. Raises a `UsageError` for a senseless one."""
        if preset not in PRESETS:
            raise UsageError(f"$preset is {preset!r}. {suggestion(preset, PRESETS)}", "preset")
        check_range("minutes", minutes, 0.01, 1e6)
        check_range("steps", steps, 1, 1e9)
        check_range("trainable_stages", trainable_stages, 0, 5)
        check_range("seed", seed, 0, math.inf)
        settings = PRESETS[preset]
        if trainable_stages is not None:
            settings = replace(settings, trainable_stages=trainable_stages)
        return cls(settings, minutes, steps, augment, seed)


@dataclass(frozen=True)
class TrainingPlan:
    dataset: Dataset
    """With every scene in a split."""
    card: Card
    """The model's scale, classes and architecture. The rest is measured after training."""
    boxes: Boxes
    """Those of the objects to train on, at the model's scale."""
    options: TrainingOptions
    base: Model | None = None
    """The model to start from."""

    @property
    def fingerprint(self) -> str:
        """Tells this run's checkpoint from that of a run with other data or settings."""
        digest = hashlib.sha256(repr((VERSION, self.card, self.options)).encode())
        digest.update(self.base.weights if self.base else b"")
        for scene in self.dataset.scenes:
            status = scene.path.stat() if scene.path.is_file() else None
            file = status and (status.st_size, status.st_mtime)
            names = [(label.name, label.crowd) for label in scene.labels]
            facts = (scene.split, scene.source.options, scene.weight, file, names)
            digest.update(repr(facts).encode() + scene.boxes.corners.tobytes() + scene.area.wkb)
        return digest.hexdigest()


def plan_training(
    dataset: Dataset, name: str, options: TrainingOptions, base: Model | None = None
) -> TrainingPlan:
    """Hold out data, and design a model called `name` for the rest."""
    dataset = with_splits(dataset)
    if base is not None:  # what it knows is worth keeping
        rate = _FINE_TUNING_RATE * options.preset.learning_rate
        options = replace(options, preset=replace(options.preset, learning_rate=rate))
    if options.minutes is None and options.steps is None:
        options = replace(options, steps=dataset.training.steps or options.preset.steps)
    card, boxes = design_card(name, dataset, options.preset, base.card if base else None)
    return TrainingPlan(dataset, _described(card, dataset.model), boxes, options, base)


def _described(card: Card, notes: ModelNotes) -> Card:
    """The card with what a recipe says about the model and its classes."""
    for name in notes.classes.keys() - card.names:
        raise InputError(f"[model.classes] has no class {name!r}. {suggestion(name, card.names)}")
    return replace(
        card,
        classes=[replace(info, **notes.classes.get(info.name, {})) for info in card.classes],
        description=notes.description,
        credits=notes.credits,
        known_failures=notes.known_failures,
    )
