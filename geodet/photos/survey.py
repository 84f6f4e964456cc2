"""From the boxes in one flight's photos to objects on the map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from geodet.arrays import Floats, Ints
from geodet.boxes import Detections
from geodet.photos.adjustment import Cameras
from geodet.photos.flight import Flight
from geodet.photos.merging import fix, merge_sightings
from geodet.photos.rays import on_level
from geodet.photos.sightings import Sightings, gather
from geodet.photos.witnesses import are_leftovers, are_upheld, find_misses


@dataclass(frozen=True)
class Survey:
    flight: Flight
    cameras: Cameras
    searched: list[Floats]
    """For each photo, rays in the camera's axes around the part that was searched."""
    sightings: Sightings
    objects: Ints
    """For each sighting, its object; -1 if the other photos outvoted it."""
    best: Ints
    """For each object, as are the rest: its best sighting."""
    points: Floats
    errors_m: Floats
    misses: Ints

    def object_corners(self) -> Floats:
        """(n, 4, 2) longitudes and latitudes, as are the next."""
        return self.flight.to_degrees(self.sightings[self.best].outlines(self.cameras, self.points))

    def sighting_corners(self) -> Floats:
        return self.flight.to_degrees(self.sightings.outlines(self.cameras, self.sightings.points))

    def footprint(self, index: int) -> shapely.Geometry:
        """The ground that was searched in a photo, as far as it can be placed."""
        cameras = self.cameras
        rays = self.searched[index] @ cameras.rotations[index].T
        edge = on_level(cameras.positions[index], rays, cameras.levels[index])
        return shapely.multipoints(self.flight.to_degrees(edge)).convex_hull


def survey(
    flight: Flight,
    cameras: Cameras,
    found: Sequence[Detections],
    grounds: Sequence[shapely.Geometry],
    thresholds: Floats,
) -> Survey:
    """Takes each photo's boxes and searched pixels, and each class's threshold."""
    searched = []
    for photo, ground in zip(flight.photos, grounds, strict=True):
        assert photo.lens is not None
        searched.append(photo.lens.outline(ground))
    sightings = gather(flight, cameras, found)
    offset_errors = _offset_errors(flight, cameras)
    objects = merge_sightings(sightings, cameras.blocks, offset_errors)
    points, covariances = fix(sightings, objects)

    ranked = np.lexsort((-sightings.scores, sightings.cut))
    best = ranked[np.unique(objects[ranked], return_index=True)[1]]
    chosen = sightings[best]
    missed = find_misses(flight, cameras, searched, sightings.photos, objects, chosen, points)
    misses = np.bincount(missed[cameras.links[missed[:, 0]] > 0, 1], minlength=len(points))
    kept = are_upheld(objects, sightings.scores, misses, thresholds[chosen.classes])
    kept &= ~are_leftovers(cameras, np.column_stack([sightings.photos, objects]), missed, points)

    away = points - cameras.positions[chosen.photos]
    distances = np.hypot(away[:, 0], away[:, 1])
    # A tilt moves a far point more than the one below the camera.
    by_tilt = _tilt_errors(flight, cameras)[chosen.photos] * distances**2 / -away[:, 2]
    variances = offset_errors[chosen.photos] ** 2 + covariances[:, 0, 0] + covariances[:, 1, 1]
    variances += by_tilt**2 + (cameras.heading_errors[chosen.photos] * distances) ** 2
    numbers = np.where(kept, kept.cumsum() - 1, -1)[objects]
    errors = np.sqrt(variances[kept])
    return Survey(
        flight,
        cameras,
        searched,
        sightings,
        numbers,
        best[kept],
        points[kept],
        errors,
        misses[kept],
    )


def count_merged(flight: Flight, cameras: Cameras, found: Sequence[Detections]) -> int:
    """How many objects the boxes make before any vote. Poses that are wrong make more."""
    sightings = gather(flight, cameras, found)
    objects = merge_sightings(sightings, cameras.blocks, _offset_errors(flight, cameras))
    return len(np.unique(objects))


def _tilt_errors(flight: Flight, cameras: Cameras) -> Floats:
    return flight.tilt_errors / np.sqrt(np.bincount(cameras.blocks)[cameras.blocks])


def _offset_errors(flight: Flight, cameras: Cameras) -> Floats:
    """Metres. GPS errs the same way for minutes on end, so more photos do not shrink its part."""
    blocks = cameras.blocks
    usual: Floats = ndimage.median(flight.gps_errors, blocks, np.arange(blocks.max() + 1))
    return np.hypot(usual[blocks], _tilt_errors(flight, cameras) * flight.heights)
