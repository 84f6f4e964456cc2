"""Scored, classed boxes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from geodet.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Detections:
    """Parallel arrays with one row a detection. With no arguments, none."""

    boxes: Floats = field(default_factory=lambda: np.empty((0, 4)))
    scores: Floats = field(default_factory=lambda: np.empty(0))
    classes: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(self.boxes[rows], self.scores[rows], self.classes[rows])

    def with_boxes(self, boxes: Floats) -> Self:
        return replace(self, boxes=boxes)

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        every = [cls(), *parts]
        return cls(
            np.concatenate([part.boxes for part in every]),
            np.concatenate([part.scores for part in every]),
            np.concatenate([part.classes for part in every]),
        )
