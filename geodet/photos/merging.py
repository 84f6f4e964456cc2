"""Which sightings are of one object.

Two sightings agree if their rays, aimed by the matches between the photos, meet near the ground
that those matches show. Distance on the map only picks the pairs to test.
"""

import numpy as np

from geodet.arrays import Floats, Ints
from geodet.boxes import Boxes, overlapping_pairs
from geodet.boxes.grouping import Groups
from geodet.photos.sightings import Sightings

_LIMITS = (2, 6, 16)
"""Squared standard errors. Sure pairs join first, and their better fix then settles the rest."""


def merge_sightings(sightings: Sightings, blocks: Ints, offset_errors: Floats) -> Ints:
    """An object's number for each sighting, from 0. No object has two boxes of one photo.

    `blocks` and `offset_errors` say for each photo which block of linked photos it is in, and how
    many metres that may be off. Between blocks there is nothing better to go by.
    """
    objects: Ints = np.arange(len(sightings))
    block = blocks[sightings.photos]
    kinds = block * (sightings.classes.max(initial=0) + 1) + sightings.classes
    objects = _join(sightings, objects, kinds, sightings.photos, np.zeros(len(sightings)))
    if len(np.unique(block)) > 1:
        slack = offset_errors[sightings.photos]
        objects = _join(sightings, objects, sightings.classes, block, slack)
    return objects


def fix(sightings: Sightings, objects: Ints) -> tuple[Floats, Floats]:
    """Each object's position and its covariance.

    Errors of pose do not average out, so many sightings count as one with a better geometry.
    """
    counts = np.bincount(objects)
    information, weighted_points = np.zeros((len(counts), 3, 3)), np.zeros((len(counts), 3, 1))
    np.add.at(information, objects, sightings.information)
    np.add.at(weighted_points, objects, sightings.information @ sightings.points[..., None])
    inverse = np.linalg.inv(information)
    return (inverse @ weighted_points)[..., 0], inverse * counts[:, None, None]


def _join(sightings: Sightings, objects: Ints, kinds: Ints, owners: Ints, slack: Floats) -> Ints:
    """Join objects of one kind that share no owner, two at a time, until none agree."""
    groups = Groups(owners)
    firsts = np.unique(objects, return_index=True)[1]
    for row, first in enumerate(firsts[objects].tolist()):
        groups.unite(first, row)
    for limit in _LIMITS:
        while True:
            objects = groups.labels()
            firsts = np.unique(objects, return_index=True)[1]
            points, covariances = fix(sightings, objects)
            covariances += slack[firsts, None, None] ** 2 * np.eye(3)
            pairs = firsts[_agreeing(points, covariances, kinds[firsts], limit)]
            if not _unite_first_choices(groups, pairs):
                break
    return objects


def _unite_first_choices(groups: Groups, pairs: Ints) -> bool:
    """One whose first choice is taken waits a round, as its second may be the next car along."""
    chosen: set[int] = set()
    for a, b in pairs.tolist():
        if (a not in chosen or b not in chosen) and groups.are_apart(a, b):
            if a not in chosen and b not in chosen:
                groups.unite(a, b)
            chosen.update((a, b))
    return bool(chosen)


def _agreeing(points: Floats, covariances: Floats, kinds: Ints, limit: float) -> Ints:
    """(n, 2) pairs within `limit` of each other, the closest first."""
    radii = np.sqrt(limit * covariances[:, [0, 1], [0, 1]])
    gates = Boxes.from_centres(points[:, :2], 2 * radii)
    pairs, costs = [np.empty((0, 2), int)], [np.empty(0)]
    for a, b in overlapping_pairs(gates, kinds):
        gaps = (points[a] - points[b])[..., None]
        cost = (gaps * np.linalg.solve(covariances[a] + covariances[b], gaps)).sum(axis=(1, 2))
        pairs.append(np.column_stack([a, b])[cost < limit])
        costs.append(cost[cost < limit])
    return np.concatenate(pairs)[np.argsort(np.concatenate(costs), kind="stable")]
