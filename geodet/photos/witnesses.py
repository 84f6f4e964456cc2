"""Weighing an object's sightings against the photos that saw its ground and found nothing."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree

from geodet.arrays import Bools, Floats, Ints
from geodet.photos.adjustment import Cameras
from geodet.photos.flight import Flight
from geodet.photos.sightings import Sightings

_MOST_MINUTES = 30
"""A photo from another hour says nothing against a car."""
_MOST_DEPTH = 1.5
"""Nor does the far part of an oblique one, where objects are blurred and easily hidden."""


def find_misses(
    flight: Flight,
    cameras: Cameras,
    searched: Sequence[Floats],
    photos: Ints,
    objects: Ints,
    best: Sightings,
    points: Floats,
) -> Ints:
    """(n, 2): each photo and object that it showed whole and was searched for, with no box.

    `searched` is as in `Survey`.
    `photos` and `objects` have a row for each sighting, `best` and `points` for each object.
    """
    misses, tree, heights = [np.empty((0, 2), int)], KDTree(points[:, :2]), cameras.heights
    for index in np.flatnonzero(cameras.placed).tolist():
        photo, position = flight.photos[index], cameras.positions[index]
        radius = heights[index] / flight.heights[index] * photo.radius_m
        near = np.setdiff1d(tree.query_ball_point(position[:2], radius), objects[photos == index])
        near = near.astype(int)
        seen = (points[near] - position) @ cameras.rotations[index]
        depths, margins = seen[:, 2:], best.diagonals_m[near, None] / 2
        middle = len(photo.frame) // 2
        low = np.array([photo.frame[middle, 0, 0], photo.frame[0, middle, 1]]) * depths + margins
        high = np.array([photo.frame[middle, -1, 0], photo.frame[-1, middle, 1]]) * depths - margins
        shown = ((low < seen[:, :2]) & (seen[:, :2] < high)).all(axis=1)
        shown &= depths[:, 0] < _MOST_DEPTH * photo.depth_m(
            heights[index], cameras.rotations[index]
        )
        outline = shapely.multipoints(searched[index][:, :2]).convex_hull
        shown[shown] = shapely.contains_xy(outline, seen[shown, :2] / depths[shown])
        minutes = np.abs(flight.minutes[best.photos[near]] - flight.minutes[index])
        shown &= np.isnan(minutes) | (minutes < _MOST_MINUTES)
        misses.append(np.column_stack([np.full(shown.sum(), index), near[shown]]))
    return np.concatenate(misses)


def are_upheld(objects: Ints, scores: Floats, misses: Ints, thresholds: Floats) -> Bools:
    """Whether the mean confidence, with a miss as 0, is at least half the threshold.

    So a doubtful object must show in half of the photos, and a sure one may hide under a tree in
    most. `objects` and `scores` have a row for each sighting; `misses` counts them for each object.
    """
    upheld: Bools = np.bincount(objects, scores) / (np.bincount(objects) + misses) >= thresholds / 2
    return upheld


def are_leftovers(cameras: Cameras, hits: Ints, misses: Ints, points: Floats) -> Bools:
    """Whether each object is more likely a misplaced copy of another than a further one.

    Between blocks of linked photos, boxes are paired by tags alone, and some find no partner. So
    where blocks disagree about an object, the side with more photos behind it wins, and in a tie
    the side with the nearest camera. `hits` and `misses` are (n, 2) photos and objects.
    """
    sizes = np.bincount(cameras.blocks)
    blocks_for = np.unique(cameras.blocks[hits[:, 0]] * len(points) + hits[:, 1])
    of_misses = cameras.blocks[misses[:, 0]] * len(points) + misses[:, 1]
    misses = misses[~np.isin(of_misses, blocks_for)]
    blocks_against = np.setdiff1d(of_misses, blocks_for)

    def strength(votes: Ints, seen: Ints) -> Floats:
        blocks, objects = np.divmod(votes, max(len(points), 1))
        distances = np.hypot(*(points[seen[:, 1]] - cameras.positions[seen[:, 0]])[:, :2].T)
        nearness = np.zeros(len(points))
        np.maximum.at(nearness, seen[:, 1], 1 / (2 + distances))  # less than one photo's vote
        return np.bincount(objects, sizes[blocks], len(points)) + nearness

    return strength(blocks_against, misses) > strength(blocks_for, hits)
