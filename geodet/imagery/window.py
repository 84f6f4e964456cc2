"""Rectangles of whole pixels."""

from typing import NamedTuple, Self


def round_up(value: float, multiple: int) -> int:
    return int(-(-value // multiple)) * multiple


class Window(NamedTuple):
    """In the same order as a box; the maxima are exclusive."""

    col_min: int
    row_min: int
    col_max: int
    row_max: int

    @property
    def width(self) -> int:
        return max(self.col_max - self.col_min, 0)

    @property
    def height(self) -> int:
        return max(self.row_max - self.row_min, 0)

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The form that rasterio takes."""
        return (self.row_min, self.row_max), (self.col_min, self.col_max)

    def __and__(self, other: "Window") -> Self:
        return type(self)(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def grown(self, margin: int) -> Self:
        left, top, right, bottom = self
        return type(self)(left - margin, top - margin, right + margin, bottom + margin)

    def scaled(self, across: float, down: float) -> Self:
        left, top, right, bottom = self
        return type(self)(*map(round, (left * across, top * down, right * across, bottom * down)))

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Index of this window in an array that holds `outer`."""
        top, left = self.row_min - outer.row_min, self.col_min - outer.col_min
        return slice(top, top + self.height), slice(left, left + self.width)

    def cells(self, width: int, height: int) -> list["Window"]:
        """The whole cells, row by row, of a grid from the origin that this window touches."""
        return [
            Window(col, row, col + width, row + height)
            for row in range(self.row_min // height * height, self.row_max, height)
            for col in range(self.col_min // width * width, self.col_max, width)
        ]
