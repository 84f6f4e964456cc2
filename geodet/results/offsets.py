"""How far apart two surveys of one place lie, from the objects that both show."""

import numpy as np
import shapely

from geodet.arrays import Floats, Ints
from geodet.boxes import Boxes, pairs_between

MAX_OFFSET_M = 8
_AGREEMENT_M = 0.5
_LEAST_SHARE = 0.3  # of the objects; the rest may have moved
_LEAST_VOTES = 3
_MOST_VOTERS, _MOST_CANDIDATES = 400, 30


def find_offset(
    ours: Boxes, our_classes: Ints, theirs: Boxes, their_classes: Ints, ground: shapely.Geometry
) -> Floats:
    """The shift that puts our boxes on theirs, which lie on `ground`; zero if none does.

    All is in metres. Rows of parked cars also fit a bay further on, so of the shifts that fit as
    well as the best but for chance, the shortest is taken.
    """
    sample = slice(None, None, len(ours) // _MOST_VOTERS + 1)
    ours, our_classes = ours[sample], our_classes[sample]
    pairs = _close_pairs(ours.centres, theirs.centres, MAX_OFFSET_M, our_classes, their_classes)
    shifts, votes = _peaks(theirs.centres[pairs[1]] - ours.centres[pairs[0]])
    if not len(shifts):
        return np.zeros(2)
    # A shift is judged by the boxes that it leaves on their ground, as only those can match.
    moved = (shapely.polygons(ours.shifted(shift).corners) for shift in shifts)
    voters = np.maximum([shapely.contains(ground, each).sum() for each in moved], votes)
    shares = (votes + 1) / (voters + 2)
    errors = np.sqrt(shares * (1 - shares) / (voters + 2))
    best = (shares - errors).argmax()
    if shares[best] < _LEAST_SHARE or votes[best] < _LEAST_VOTES:
        return np.zeros(2)
    plausible = shifts[shares > shares[best] - 3 * np.sqrt(2) * errors[best]]
    offset: Floats = plausible[np.hypot(*plausible.T).argmin()]
    return offset


def _peaks(shifts: Floats) -> tuple[Floats, Ints]:
    """The middles of the densest clusters among (n, 2) shifts, and how many shifts each has."""
    alike = np.zeros(len(shifts), int)
    centre, member = _close_pairs(shifts, shifts, _AGREEMENT_M, alike, alike)
    votes = np.bincount(centre, minlength=len(shifts))
    peaks: list[Floats] = []
    sizes = []
    while len(peaks) < _MOST_CANDIDATES and votes.any():
        cluster = member[centre == votes.argmax()]
        peaks.append(np.median(shifts[cluster], axis=0))
        sizes.append(len(cluster))
        votes[np.abs(shifts - peaks[-1]).max(axis=1) < 2 * _AGREEMENT_M] = 0
    return np.reshape(peaks, (-1, 2)), np.array(sizes, int)


def _close_pairs(
    a: Floats, b: Floats, distance: float, groups_a: Ints, groups_b: Ints
) -> tuple[Ints, Ints]:
    around_a, around_b = (Boxes.from_centres(points, (distance, distance)) for points in (a, b))
    return pairs_between(around_a, around_b, groups_a, groups_b)
