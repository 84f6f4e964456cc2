"""Names for the array types that pass between rooms, and tables made of arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Shapes: TypeAlias = NDArray[np.object_]
"""Shapely's geometries, or None."""
Pixels: TypeAlias = NDArray[Any]
"""uint8, shaped (rows, columns, channels). OpenCV's own annotations allow nothing narrower."""


@dataclass(frozen=True)
class Table:
    """Base of dataclasses whose fields are arrays, or other tables, of one length.

    Slicing and concatenating carry every field along, so a new field needs no further code.
    """

    def __post_init__(self) -> None:
        if len(lengths := {len(column) for column in self._columns()}) > 1:
            raise ValueError(f"The fields of {type(self).__name__} have lengths {lengths}.")

    def __len__(self) -> int:
        return len(self._columns()[0])

    def __getitem__(self, rows: Ints | Bools | slice | list[int]) -> Self:
        return type(self)(*(column[rows] for column in self._columns()))

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """The rows of all the parts, in order. With no parts, the fields' defaults."""
        joined = [
            type(same[0]).concatenate(same) if isinstance(same[0], Table) else np.concatenate(same)
            for same in zip(*(part._columns() for part in parts), strict=True)
        ]
        return cls(*joined)

    def _columns(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]
