"""Labelled imagery, whatever format it came from."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely

from geodet.arrays import Bools, Floats
from geodet.boxes import OTHER_CLASS, Boxes, GroundTruth
from geodet.errors import InputError
from geodet.models.card import class_key
from geodet.sources.source import Scale, Source

SPLITS = ("train", "valid", "test")
_SPLIT_WORDS = {"training": "train", "val": "valid", "validation": "valid", "testing": "test"}


def split_named(word: str) -> str | None:
    """The split that a folder, file or key of this name holds."""
    word = word.lower().rstrip("0123456789")
    word = _SPLIT_WORDS.get(word, word)
    return word if word in SPLITS else None


class Label(NamedTuple):
    name: str
    points: Floats
    """(n, 2) in source pixels: an outline, or two opposite corners of an upright box."""
    crowd: bool = False
    """An area that is neither taught nor scored for this class."""

    @property
    def has_outline(self) -> bool:
        return len(self.points) > 2

    def as_upright(self) -> Self:
        return self._replace(points=Boxes.around([self.points]).bounds.reshape(2, 2))


class Problem(NamedTuple):
    where: str
    """A file, with its line or feature where that is known."""
    what: str

    def __str__(self) -> str:
        return f"{self.where}: {self.what}"


@dataclass(frozen=True)
class Scene:
    """One image or raster with its labels."""

    source: Source
    size: tuple[int, int]
    scale: Scale | None
    """As `Imagery.scale`."""
    labels: list[Label]
    split: str | None = None
    region: shapely.Geometry | None = None
    """The fully labelled part, in source pixels. None for all of it."""
    labelled: frozenset[str] = frozenset()
    """The classes that are labelled here. Labels of other classes only mark hard negatives."""
    weight: float = 1.0
    image_id: int | str | None = None
    """Its id in a COCO file, which saved results refer to."""
    class_ids: Mapping[str, str] = field(default_factory=dict)
    """Class names by their ids in the label files, which saved results refer to."""

    @property
    def path(self) -> Path:
        return Path(self.source.path)

    @property
    def gsd_cm(self) -> tuple[float, float] | None:
        return self.scale.gsd_cm if self.scale else None

    @cached_property
    def boxes(self) -> Boxes:
        """For each label: along its outline, or upright. Cut to the image."""
        corners = self.envelopes.corners.copy()
        outlines = (label.points for label in self.labels if label.has_outline)
        corners[self._oriented] = Boxes.along(outlines, self.gsd_cm or (1, 1)).corners
        return Boxes(corners).clipped(self.size)

    @cached_property
    def envelopes(self) -> Boxes:
        """The upright box around each label, which is tighter than that around its rotated box."""
        return Boxes.around(label.points for label in self.labels).clipped(self.size)

    @cached_property
    def objects(self) -> list[Label]:
        """The labels that count: no crowds, and no hard negatives."""
        return list(filter(self._counts, self.labels))

    @property
    def object_boxes(self) -> Boxes:
        return self.boxes[np.array(list(map(self._counts, self.labels)), bool)]

    def truth(self, classes: Sequence[str], rotated: Container[str]) -> GroundTruth:
        """The labels, with classes that index `classes`, or are `OTHER_CLASS`.

        Only the outlines of the classes in `rotated` give rotated boxes.
        """
        indexes = {class_key(name): index for index, name in enumerate(classes)}
        own = {name: indexes.get(class_key(name), OTHER_CLASS) for name in self.labelled}
        numbers = np.array([own.get(label.name, OTHER_CLASS) for label in self.labels], int)
        crowd = np.array([label.crowd for label in self.labels], bool)
        turning = [index for index, name in enumerate(classes) if name in rotated]
        oriented = self._oriented & np.isin(numbers, turning)
        return GroundTruth(self.boxes.where(oriented, self.envelopes), numbers, crowd, oriented)

    @property
    def area(self) -> shapely.Geometry:
        """`region`, or the whole image as a shape."""
        return shapely.box(0, 0, *self.size) if self.region is None else self.region

    def contains(self, boxes: Boxes) -> Bools:
        """Which boxes are centred in the labelled part."""
        area = self.area
        shapely.prepare(area)
        inside: Bools = shapely.intersects_xy(area, boxes.centres)
        return inside

    def inside(self, shape: shapely.Geometry) -> Self:
        """The part of the scene within a shape, with the objects that are centred there."""
        part = replace(self, region=self.area.intersection(shape))
        kept = zip(self.labels, part.contains(self.boxes), strict=True)
        return replace(part, labels=[label for label, keep in kept if keep or label.crowd])

    @property
    def _oriented(self) -> Bools:
        return np.array([label.has_outline for label in self.labels], bool)

    def _counts(self, label: Label) -> bool:
        return label.name in self.labelled and not label.crowd


@dataclass(frozen=True)
class ModelNotes:
    """A recipe's `[model]` table: what the card is to say."""

    description: str = ""
    credits: list[str] = field(default_factory=list)
    known_failures: list[str] = field(default_factory=list)
    classes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Fields of `ClassInfo`, by class."""


@dataclass(frozen=True)
class TrainingNotes:
    """A recipe's `[training]` table."""

    gsd_cm: float | None = None
    steps: int | None = None
    score_on: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Dataset:
    name: str
    scenes: list[Scene]
    classes: list[str]
    problems: list[Problem] = field(default_factory=list)
    files: list[str | Path] = field(default_factory=list)
    """What it was read from, which no output may replace."""
    model: ModelNotes = field(default_factory=ModelNotes)
    training: TrainingNotes = field(default_factory=TrainingNotes)

    def split(self, name: str) -> list[Scene]:
        return [scene for scene in self.scenes if scene.split == name]

    def to_score(self, split: str | None) -> tuple[str, list[Scene]]:
        """The named split or, with none, the most held-out one; and what it is called."""
        present = [name for name in SPLITS if self.split(name)]
        if split is None and set(present) - {"train"}:
            split = present[-1]
        if split in (None, "all"):
            return "all", self.scenes
        name = split_named(split or "") or ""
        if name not in present:
            known = ", ".join([*present, "all"])
            raise InputError(f"{self.name} has no split {split!r}. It has: {known}.", "split")
        return name, self.split(name)
