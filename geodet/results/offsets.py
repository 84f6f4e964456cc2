"""How far apart two surveys of one place lie, from the objects that both show."""

import numpy as np

from geodet.arrays import Floats, Ints
from geodet.boxes import Boxes, pairs_between

MAX_OFFSET_M = 8
_AGREEMENT_M = 0.5
_LEAST_SHARE = 0.3  # of the objects; the rest may have moved
_MOST_VOTERS = 400


def find_offset(ours: Floats, theirs: Floats, our_classes: Ints, their_classes: Ints) -> Floats:
    """The shift that puts most of our (n, 2) centres on theirs, in metres; zero if none does.

    Rows of parked cars also fit a bay further on, so of shifts that fit alike the shortest wins.

    >>> cars, classes = np.array([(0, 0), (2.5, 0), (9, 4)]), np.zeros(3, int)
    >>> find_offset(cars, cars + (1.5, -3), classes, classes).tolist()
    [1.5, -3.0]
    """
    sample = slice(None, None, len(ours) // _MOST_VOTERS + 1)
    ours, our_classes = ours[sample], our_classes[sample]
    in_ours, in_theirs = _close_pairs(ours, theirs, MAX_OFFSET_M, our_classes, their_classes)
    if not len(in_ours):
        return np.zeros(2)
    shifts = theirs[in_theirs] - ours[in_ours]
    shifts = shifts[np.argsort(np.hypot(*shifts.T))]
    alike = np.zeros(len(shifts), int)
    proposal, voter = _close_pairs(shifts, shifts, _AGREEMENT_M, alike, alike)
    votes = np.bincount(proposal, minlength=len(shifts))
    if votes.max() < _LEAST_SHARE * min(len(ours), len(theirs)):
        return np.zeros(2)
    offset: Floats = np.median(shifts[voter[proposal == votes.argmax()]], axis=0)
    return offset


def _close_pairs(
    a: Floats, b: Floats, distance: float, groups_a: Ints, groups_b: Ints
) -> tuple[Ints, Ints]:
    around_a, around_b = (Boxes.from_centres(points, (distance, distance)) for points in (a, b))
    return pairs_between(around_a, around_b, groups_a, groups_b)
