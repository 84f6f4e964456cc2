"""Labelled imagery, whatever format it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely

from geodet.arrays import Bools, Floats
from geodet.boxes import centres
from geodet.errors import InputError

SPLITS = ("train", "valid", "test")
_SPLIT_WORDS = {"training": "train", "val": "valid", "validation": "valid", "testing": "test"}


def split_named(word: str) -> str | None:
    """The split that a folder, file or key of this name holds."""
    word = word.lower().rstrip("0123456789")
    word = _SPLIT_WORDS.get(word, word)
    return word if word in SPLITS else None


class Label(NamedTuple):
    name: str
    box: Sequence[float]
    """In source pixels."""
    crowd: bool = False
    """An area that is neither taught nor scored for this class."""
    outline: Floats | None = None
    """The polygon that the box was drawn around, as (n, 2)."""


class Problem(NamedTuple):
    where: str
    """A file, with its line or feature where that is known."""
    what: str

    def __str__(self) -> str:
        return f"{self.where}: {self.what}"


@dataclass(frozen=True)
class Scene:
    """One image or raster with its labels."""

    path: Path
    width: int
    height: int
    labels: list[Label]
    split: str | None = None
    region: Any = None
    """The fully labelled part, as a shape in source pixels. None for all of it."""
    gsd_cm: float | None = None
    """Given by the user; it outranks georeferencing."""
    labelled: frozenset[str] = frozenset()
    """The classes that are labelled here. Labels of other classes only mark hard negatives."""
    weight: float = 1.0
    image_id: int | str | None = None
    """Its id in a COCO file, which saved results refer to."""
    class_ids: Mapping[str, str] = field(default_factory=dict)
    """Class names by their ids in the label files, which saved results refer to."""

    @cached_property
    def boxes(self) -> Floats:
        return np.array([label.box for label in self.labels], float).reshape(-1, 4)

    @cached_property
    def objects(self) -> list[Label]:
        """The labels that count: no crowds, and no hard negatives."""
        return [label for label in self.labels if label.name in self.labelled and not label.crowd]

    @property
    def area(self) -> Any:
        """`region`, or the whole image as a shape."""
        return shapely.box(0, 0, self.width, self.height) if self.region is None else self.region

    def contains(self, boxes: Floats) -> Bools:
        """Which boxes are centred in the labelled part."""
        area = self.area
        shapely.prepare(area)
        inside: Bools = shapely.intersects_xy(area, centres(boxes))
        return inside

    def inside(self, shape: Any) -> Self:
        """The part of the scene within a shape, with the objects that are centred there."""
        part = replace(self, region=self.area.intersection(shape))
        kept = zip(self.labels, part.contains(self.boxes), strict=True)
        return replace(part, labels=[label for label, keep in kept if keep or label.crowd])


@dataclass(frozen=True)
class Dataset:
    name: str
    scenes: list[Scene]
    classes: list[str]
    problems: list[Problem] = field(default_factory=list)
    card: dict[str, Any] = field(default_factory=dict)
    """A recipe's `[model]` table."""
    training: dict[str, Any] = field(default_factory=dict)
    """A recipe's `[training]` table."""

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
            raise InputError(f"{self.name} has no split {split!r}. It has: {known}.")
        return name, self.split(name)
