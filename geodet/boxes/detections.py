"""Boxes with classes: those that a model found, and those that were labelled."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from geodet.arrays import Bools, Floats, Ints, Table
from geodet.boxes.boxes import Boxes

OTHER_CLASS = -1
"""That of a box around something that is not sought. In training, it marks a hard negative."""


@dataclass(frozen=True)
class _BoxTable(Table):
    boxes: Boxes = field(default_factory=Boxes)

    def with_boxes(self, boxes: Boxes) -> Self:
        return replace(self, boxes=boxes)


@dataclass(frozen=True)
class Detections(_BoxTable):
    """One row a detection. With no arguments, none."""

    scores: Floats = field(default_factory=lambda: np.empty(0))
    classes: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Plain arrays by name, for `np.savez`."""
        return vars(self) | {"boxes": self.boxes.corners}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `to_arrays`. Other arrays are ignored."""
        columns = {name: arrays[name] for name in vars(cls()) if name != "boxes"}
        return cls(Boxes(arrays["boxes"]), **columns)


@dataclass(frozen=True)
class GroundTruth(_BoxTable):
    """One row a label. With no arguments, none."""

    classes: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    crowd: Bools = field(default_factory=lambda: np.empty(0, bool))
    """True for an area that is neither taught nor scored for its class."""
    oriented: Bools = field(default_factory=lambda: np.empty(0, bool))
    """False for an upright box, which is only the envelope of an object that may lie any way."""
