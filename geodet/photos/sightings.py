"""Boxes in photos as evidence of where objects are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geodet.arrays import Bools, Floats, Ints, Table
from geodet.boxes import Detections
from geodet.photos.adjustment import Cameras
from geodet.photos.flight import Flight
from geodet.photos.rays import is_steep, on_level
from geodet.photos.ties import TIE_ERROR

_BOX_ERROR, _CUT_BOX_ERROR = 0.06, 0.25  # of a box's centre, as shares of its diagonal
LEVEL_ERROR = 0.04
"""How far an object may be above or below the ties around it, as a share of the camera's height."""


@dataclass(frozen=True)
class Sightings(Table):
    """One row a box that can be placed."""

    photos: Ints
    rows: Ints
    """Its place among its photo's detections."""
    scores: Floats
    classes: Ints
    cut: Bools
    """Whether the frame's edge cuts it."""
    corners: Floats
    """Rays through its corners, in the ground's axes."""
    points: Floats
    """Where the ray through its centre meets the terrain."""
    diagonals_m: Floats
    information: Floats
    """The inverse covariance of `points`: sure across the ray, and unsure along it."""

    def outlines(self, cameras: Cameras, points: Floats) -> Floats:
        """(n, 4, 2): each box laid on the ground with its centre at `points`."""
        corners = on_level(cameras.positions[self.photos, None], self.corners, points[:, None, 2])
        middles = on_level(cameras.positions[self.photos], self.corners.mean(axis=1), points[:, 2])
        return corners + (points[:, :2] - middles)[:, None]


def gather(flight: Flight, cameras: Cameras, found: Sequence[Detections]) -> Sightings:
    """`found` has an entry for each photo. Boxes near the horizon are left out."""
    parts = (_in_photo(index, flight, cameras, each) for index, each in enumerate(found))
    return Sightings.concatenate(parts)


def _in_photo(index: int, flight: Flight, cameras: Cameras, found: Detections) -> Sightings:
    lens, rotation = flight.photos[index].lens, cameras.rotations[index]
    assert lens is not None
    corners = lens.rays(found.boxes.corners) @ rotation.T
    rows = np.flatnonzero(is_steep(corners).all(axis=1) & cameras.placed[index])
    found, photos = found[rows], np.full(len(rows), index)

    seen, position = lens.rays(found.boxes.centres), cameras.positions[index]
    rays = seen @ rotation.T
    levels = cameras.terrain.levels_along(cameras.positions[photos], rays, cameras.levels[photos])
    heights = position[2] - levels
    depths = heights / -rays[:, 2]
    diagonals = found.boxes.scaled(np.reciprocal(lens.focal_px)).diagonals * depths

    # The centre of a cut box is sure along the frame's edge, and unsure across it.
    cut = found.boxes.cut_axes(lens.size)
    shares = np.where(cut, _CUT_BOX_ERROR, _BOX_ERROR)
    errors = np.hypot(shares * diagonals[:, None], TIE_ERROR * depths[:, None])
    across = (rotation.T[:2] - seen[:, :2, None] * rotation.T[2]) / errors[..., None]
    information = across.swapaxes(1, 2) @ across
    information[:, 2, 2] += (LEVEL_ERROR * heights) ** -2
    points = position + rays * depths[:, None]
    return Sightings(
        photos,
        rows,
        found.scores,
        found.classes,
        cut[:, 0] | cut[:, 1],
        corners[rows],
        points,
        diagonals,
        information,
    )
