"""Average precision, and the trade-off between precision and recall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geodet.arrays import Floats, Ints
from geodet.evaluation.matching import IN_CROWD

_RECALL_POINTS = np.linspace(0, 1, 101)
_COUNT_WEIGHT = 0.1  # a count that is 10% off weighs as much as 0.01 of F1
SWEEP = np.arange(1, 100) / 100


@dataclass(frozen=True)
class OperatingPoint:
    """How a class does at one threshold: at IoU 0.5, or by centres."""

    threshold: float
    hits: int
    false_alarms: int
    misses: int

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.hits + self.misses, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false_alarms + self.misses, 1)

    @property
    def count_error(self) -> float:
        """Found minus labelled, as a share of labelled."""
        return (self.false_alarms - self.misses) / max(self.hits + self.misses, 1)


@dataclass(frozen=True)
class Ranking:
    """One class's detections over all images, best first."""

    scores: Floats
    matches: Ints
    """As `match` returns them."""
    labels: int

    def curve(self, row: int = 0) -> tuple[Floats, Floats]:
        """Recall, and the best precision at that recall or more, at one IoU threshold."""
        hit = self.matches[row][self.matches[row] != IN_CROWD] >= 0
        hits = hit.cumsum()
        precision = hits / np.arange(1, len(hit) + 1)
        return hits / max(self.labels, 1), np.maximum.accumulate(precision[::-1])[::-1]

    def average_precision(self, row: int) -> float:
        recall, precision = self.curve(row)
        return float(np.append(precision, 0)[np.searchsorted(recall, _RECALL_POINTS)].mean())

    @cached_property
    def ap50(self) -> float:
        return self.average_precision(0)

    @cached_property
    def ap(self) -> float:
        return float(np.mean([self.average_precision(row) for row in range(len(self.matches))]))

    def at(self, threshold: float) -> OperatingPoint:
        reported = self.matches[0][self.scores >= threshold]
        hits, counted = int((reported >= 0).sum()), int((reported != IN_CROWD).sum())
        return OperatingPoint(threshold, hits, counted - hits, self.labels - hits)

    @cached_property
    def sweep(self) -> list[OperatingPoint]:
        return [self.at(threshold) for threshold in SWEEP.tolist()]

    def for_counting(self) -> OperatingPoint | None:
        """Near the best F1, where misses and false alarms also about cancel in a count."""
        useful = [point for point in self.sweep if point.hits]
        merits = [point.f1 - _COUNT_WEIGHT * abs(point.count_error) for point in useful]
        return _peak(useful, merits) if useful else None

    def recommend(
        self, precision: float | None = None, recall: float | None = None
    ) -> OperatingPoint | None:
        """The threshold with the best F1, or that just gives the wanted precision or recall."""
        enough = [
            point
            for point in self.sweep
            if point.hits and point.precision >= (precision or 0) and point.recall >= (recall or 0)
        ]
        if not enough:
            return None
        if precision is not None:
            return max(enough, key=lambda point: (point.recall, point.precision))
        if recall is not None:
            return max(enough, key=lambda point: (point.precision, point.recall))
        return _peak(enough, [point.f1 for point in enough])


def _peak(points: list[OperatingPoint], merits: list[float]) -> OperatingPoint:
    """F1 is flat near its peak, where the very best point is noise: take the plateau's middle."""
    plateau = np.flatnonzero(np.array(merits) >= max(merits) - 0.002)
    return points[int(plateau[len(plateau) // 2])]
