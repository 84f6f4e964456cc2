"""Weighing an object's sightings against the photos that saw its ground and found nothing."""

import numpy as np
from scipy.spatial import KDTree

from geodet.arrays import Bools, Floats, Ints
from geodet.photos.adjustment import Cameras
from geodet.photos.flight import Flight
from geodet.photos.sightings import Sightings

_MOST_MINUTES = 30
"""A photo from another hour says nothing against a car."""
_MOST_DEPTH = 1.5
"""Nor does the far part of an oblique one, where objects are too small for the model."""


def count_misses(
    flight: Flight, cameras: Cameras, photos: Ints, objects: Ints, best: Sightings, points: Floats
) -> Ints:
    """For each object, the photos that would have shown it whole and have no box for it.

    `photos` and `objects` have a row for each sighting, `best` and `points` for each object.
    """
    misses, tree = np.zeros(len(points), int), KDTree(points[:, :2])
    for index in np.flatnonzero(cameras.links):
        photo, position = flight.photos[index], cameras.positions[index]
        stretch = (position[2] - cameras.levels[index]) / flight.heights[index]
        radius = stretch * photo.radius_m
        near = np.setdiff1d(tree.query_ball_point(position[:2], radius), objects[photos == index])
        near = near.astype(int)
        seen = (points[near] - position) @ cameras.rotations[index]
        depths, margins = seen[:, 2:], best.diagonals_m[near, None] / 2
        middle = len(photo.frame) // 2
        low = np.array([photo.frame[middle, 0, 0], photo.frame[0, middle, 1]]) * depths + margins
        high = np.array([photo.frame[middle, -1, 0], photo.frame[-1, middle, 1]]) * depths - margins
        shown = ((low < seen[:, :2]) & (seen[:, :2] < high)).all(axis=1)
        shown &= depths[:, 0] < _MOST_DEPTH * (photo.depth_m or 0)
        shown &= np.abs(flight.minutes[best.photos[near]] - flight.minutes[index]) < _MOST_MINUTES
        misses[near[shown]] += 1
    return misses


def are_upheld(objects: Ints, scores: Floats, misses: Ints, thresholds: Floats) -> Bools:
    """Whether the mean confidence, with a miss as 0, is at least half the threshold.

    So a doubtful object must show in half of the photos, and a sure one may hide under a tree in
    most. `objects` and `scores` have a row for each sighting.
    """
    upheld: Bools = np.bincount(objects, scores) / (np.bincount(objects) + misses) >= thresholds / 2
    return upheld
