"""Gathering boxes from several images into objects."""

import numpy as np

from geodet.arrays import Ints


class Groups:
    """Rows that start alone and are united. Each has an owner, such as the image that shows it."""

    def __init__(self, owners: Ints) -> None:
        self._parents = list(range(len(owners)))
        self._first_owners: list[int] = owners.tolist()
        self._owners: dict[int, set[int]] = {}

    def are_apart(self, a: int, b: int) -> bool:
        """Whether the groups of two rows have no owner in common."""
        return self._owners_of(self._root(a)).isdisjoint(self._owners_of(self._root(b)))

    def unite(self, a: int, b: int) -> None:
        low, high = sorted((self._root(a), self._root(b)))
        if low != high:
            self._parents[high] = low
            self._owners[low] = self._owners_of(low) | self._owners_of(high)
            self._owners.pop(high, None)

    def labels(self) -> Ints:
        """Each row's group, numbered from 0 in the order of their first rows."""
        roots = np.array([self._root(row) for row in range(len(self._parents))], int)
        return np.unique(roots, return_inverse=True)[1]

    def _owners_of(self, root: int) -> set[int]:
        return self._owners.get(root) or {self._first_owners[root]}

    def _root(self, row: int) -> int:
        while (parent := self._parents[row]) != row:
            self._parents[row] = row = self._parents[parent]
        return row
