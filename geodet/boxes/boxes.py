"""The box type."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from geodet.arrays import Bools, Floats, Table

_UNIT_SQUARE = np.array([(-0.5, -0.5), (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5)])


@dataclass(frozen=True)
class Boxes(Table):
    """Upright or rotated boxes, in any plane. With no arguments, none.

    A box is held as its corners, because a rectangle on the ground is a parallelogram in a raster
    whose pixels are not square.

    >>> boxes = Boxes.from_bounds([(10, 20, 50, 40)])
    >>> boxes.centres.tolist(), boxes.sizes.tolist()
    ([[30.0, 30.0]], [[40.0, 20.0]])
    >>> len(Boxes())
    0
    """

    corners: Floats = field(default_factory=lambda: np.empty((0, 4, 2)))
    """(n, 4, 2): top left, bottom left, bottom right and top right, before any rotation."""

    def __post_init__(self) -> None:
        # NumPy would copy the whole of an array in any other layout for each `take` from it.
        object.__setattr__(self, "corners", np.ascontiguousarray(self.corners, np.float64))

    @classmethod
    def from_bounds(cls, bounds: ArrayLike) -> Self:
        """Upright boxes from rows of `(col_min, row_min, col_max, row_max)`."""
        rows = np.asarray(bounds, float).reshape(-1, 4)
        return cls(rows.take([0, 1, 0, 3, 2, 3, 2, 1], axis=1).reshape(-1, 4, 2))

    @classmethod
    def from_centres(cls, centres: ArrayLike, sizes: ArrayLike, angles: ArrayLike = 0) -> Self:
        """Boxes of a width and height, turned by radians from the first axis towards the second."""
        x, y = (np.asarray(sizes, float).reshape(-1, 1, 2) * _UNIT_SQUARE).T
        cos, sin = np.cos(angles), np.sin(angles)
        offsets = np.stack([x * cos - y * sin, x * sin + y * cos]).T
        return cls(np.asarray(centres, float).reshape(-1, 1, 2) + offsets)

    @classmethod
    def from_sides(cls, across: Floats, down: Floats) -> Self:
        """Boxes centred on the origin, from what `sides` gives."""
        return cls(_UNIT_SQUARE @ np.stack([across, down], axis=1))

    @classmethod
    def around(cls, outlines: Iterable[Floats]) -> Self:
        """The upright box around each array of (n, 2) points."""
        return cls.from_bounds([(*points.min(axis=0), *points.max(axis=0)) for points in outlines])

    @classmethod
    def along(cls, outlines: Iterable[Floats], pixel_size: ArrayLike = (1, 1)) -> Self:
        """The smallest box, at any angle, around each array of (n, 2) points.

        It is a rectangle on the ground, where a pixel has this width and height.
        """
        rows, pixel = [], np.asarray(pixel_size, float)
        for points in (outline * pixel for outline in outlines):
            centre, size, degrees = cv2.minAreaRect((points - points[0]).astype(np.float32))
            rows.append((*(points[0] + centre), *size, np.radians(degrees)))
        table = np.reshape(rows, (-1, 5))
        return cls.from_centres(table[:, :2], table[:, 2:4], table[:, 4]).scaled(1 / pixel)

    @cached_property
    def bounds(self) -> Floats:
        """(n, 4): `col_min, row_min, col_max, row_max` of each box's upright envelope."""
        a, b, c, d = self.corners.swapaxes(0, 1)
        low = np.minimum(np.minimum(a, b), np.minimum(c, d))
        high = np.maximum(np.maximum(a, b), np.maximum(c, d))
        return np.hstack([low, high])

    @property
    def envelopes(self) -> Self:
        """The upright box around each box."""
        return self.from_bounds(self.bounds)

    @property
    def centres(self) -> Floats:
        """(n, 2)"""
        return (self.corners[:, 0] + self.corners[:, 2]) / 2

    @property
    def sides(self) -> tuple[Floats, Floats]:
        """Two (n, 2) vectors: along each box's width, and along its height."""
        return self.corners[:, 3] - self.corners[:, 0], self.corners[:, 1] - self.corners[:, 0]

    @property
    def sizes(self) -> Floats:
        """(n, 2): width and height, along the box's own sides."""
        return np.column_stack([np.hypot(*side.T) for side in self.sides])

    @property
    def angles(self) -> Floats:
        """The direction of each box's width, as `from_centres` takes it."""
        across, _ = self.sides
        return np.arctan2(across[:, 1], across[:, 0])

    @property
    def lengths(self) -> Floats:
        """The longer side."""
        lengths: Floats = np.maximum(*self.sizes.T)
        return lengths

    @property
    def diagonals(self) -> Floats:
        diagonals: Floats = np.hypot(*self.sizes.T)
        return diagonals

    @cached_property
    def areas(self) -> Floats:
        across, down = self.sides
        return np.abs(across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0])

    @cached_property
    def is_upright(self) -> Bools:
        """Which boxes are their own envelope."""
        across, down = self.sides
        upright: Bools = (across[:, 0] * across[:, 1] == 0) & (down[:, 0] * down[:, 1] == 0)
        return upright

    def as_discs(self) -> Self:
        """Upright squares of the same areas: the boxes of round objects, however turned."""
        return self.from_centres(self.centres, np.sqrt(self.areas).repeat(2))

    def where(self, keep: Bools, others: Self) -> Self:
        """These boxes where `keep` is true, and the same rows of `others` elsewhere."""
        return type(self)(np.where(keep[:, None, None], self.corners, others.corners))

    def scaled(self, factors: ArrayLike) -> Self:
        """Stretched from the origin by one factor, or by one for each axis."""
        return type(self)(self.corners * np.asarray(factors))

    def shifted(self, offsets: ArrayLike) -> Self:
        """Moved by one `(x, y)`, or by one for each box."""
        return type(self)(self.corners + np.reshape(offsets, (-1, 1, 2)))

    def transformed(self, transform: Callable[[Floats], Floats]) -> Self:
        """With the corners put through a function of (n, 2) points."""
        if not len(self):
            return self
        return type(self)(transform(self.corners.reshape(-1, 2)).reshape(-1, 4, 2))

    def grown(self, margins: ArrayLike) -> Self:
        """With every side moved out by one margin, or by one for each box."""
        across, down = (side / np.hypot(*side.T)[:, None].clip(min=1e-30) for side in self.sides)
        outwards = 2 * self.from_sides(across, down).corners
        return type(self)(self.corners + outwards * np.reshape(margins, (-1, 1, 1)))

    def clipped(self, size: tuple[float, float]) -> Self:
        """Each box shrunk around its part on an image of this width and height.

        A rotated box keeps its direction, so a corner of it may still lie outside.
        """
        corners = self.corners.clip(0, size)
        frame = self.from_bounds([(0, 0, *size)]).corners[0]
        for row in np.flatnonzero((corners != self.corners).any(axis=(1, 2)) & ~self.is_upright):
            origin = self.corners[row, 0]  # OpenCV works in float32
            shapes = ((each - origin).astype(np.float32) for each in (self.corners[row], frame))
            area, shared = cv2.intersectConvexConvex(*shapes)
            if area > 0:
                corners[row] = (
                    self[row : row + 1].stretched_over(origin + shared.reshape(-1, 2)).corners
                )
            else:
                corners[row] = corners[row, 0]
        return type(self)(corners)

    def envelope_sides(self, sides: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        """Given each box's own `sides` in another plane, those of its envelope in that plane."""
        to_other = np.linalg.solve(np.stack(self.sides, axis=1), np.stack(sides, axis=1))
        across, down = (self.envelopes.sizes[..., None] * to_other).swapaxes(0, 1)
        return across, down

    def touches(self, size: tuple[float, float], origin: Floats | float = 0) -> Bools:
        """Which envelopes share some area with an image, or a window, of this width and height."""
        low, high = self.bounds[:, :2] - origin, self.bounds[:, 2:] - origin
        touching: Bools = np.all((low < size) & (high > 0), axis=1)
        return touching

    def stretched_over(self, points: Floats) -> Self:
        """For one box: the box with sides parallel to its own that just holds (n, 2) points."""
        axes = np.concatenate(self.sides)
        return self.around([points @ np.linalg.inv(axes)]).transformed(lambda each: each @ axes)

    def holds(self, points: Floats) -> Bools:
        """Whether each box's envelope holds the point in the same row."""
        inside = (self.bounds[:, :2] <= points) & (points <= self.bounds[:, 2:])
        return inside[:, 0] & inside[:, 1]

    def edge_margins(self, pixel_size: float = 1) -> Floats:
        """How far short of an image's edge a model may end the box of an object that is cut."""
        return pixel_size / 2 + 0.06 * self.lengths

    def cut_axes(self, size: tuple[float, float]) -> Bools:
        """(n, 2): whether the edge of an image of this size cuts each box across, and down."""
        room = np.minimum(self.bounds[:, :2], size - self.bounds[:, 2:])
        cut: Bools = room < self.edge_margins()[:, None]
        return cut
