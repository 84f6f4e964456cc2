"""The part that drone photos have in a result: objects, footprints and sightings."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeAlias

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodet.arrays import Floats, Ints
from geodet.boxes import Boxes, Detections
from geodet.errors import some_of
from geodet.models.card import ClassInfo
from geodet.parallel import map_ahead
from geodet.photos.alignment import Alignment, align
from geodet.photos.keypoints import Keypoints
from geodet.photos.links import Matcher
from geodet.photos.photo import NEAR_HORIZON, Photo, heading, is_oblique
from geodet.photos.rectification import GroundPlane
from geodet.photos.survey import Survey, survey
from geodet.progress import Progress
from geodet.results.mapping import on_map
from geodet.results.scanned import OUTVOTED, UNPLACED, Scanned
from geodet.results.schema import geometry_last
from geodet.results.surveys import Coverage
from geodet.sources.source import Scale

log = logging.getLogger(__name__)

_DEGREES = CRS(4326)
_WRONG_YAW_DEGREES = 20
_WRONG_POSITION_M = 20
_WRONG_SCALE_FACTOR = 1.3
_WRONG_TILT_DEGREES = 4

Rescan: TypeAlias = Callable[[Scanned, Scale | None, Floats | None], Scanned | None]
"""Searches a photo again, as `Search.rescan` does. Returns None if that fails."""


@dataclass(frozen=True)
class PlacedFlight:
    """One flight on the map. Its layers are in degrees."""

    alignment: Alignment
    survey: Survey
    photos: list[Scanned]
    """In the order of `survey.flight`, whose keys say where each stands among all the sources."""

    @property
    def utm_zone(self) -> CRS:
        lon, lat = self.survey.flight.to_degrees(np.zeros(2))
        return CRS((32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60)

    def objects(self, classes: Sequence[ClassInfo]) -> geopandas.GeoDataFrame:
        solved = self.survey
        corners = solved.sighting_corners()
        corners[solved.best] = solved.object_corners()
        best = self._on_map(classes, Boxes(corners)).iloc[solved.best]
        objects = best.reset_index(drop=True).assign(
            sightings=np.bincount(solved.objects[solved.objects >= 0]),
            misses=solved.misses,
            error_m=solved.errors_m.round(2),
        )
        return geometry_last(objects)

    def sightings(self, classes: Sequence[ClassInfo], object_ids: Ints) -> geopandas.GeoDataFrame:
        """`object_ids` has the final number of each of `objects`, or `LEFT_OUT`."""
        boxes = Boxes(self.survey.sighting_corners())
        ids = pandas.Series(self._sighting_ids(object_ids), dtype="Int64")
        layer = self._on_map(classes, boxes)
        return geometry_last(layer.assign(object_id=ids.where(ids > 0)))

    def numbered_photos(self, object_ids: Ints) -> list[Scanned]:
        """The photos, with what became of each of their boxes."""
        numbered, ids = [], self._sighting_ids(object_ids)
        for photo, own, why in zip(
            self.photos, self._slices(), self.alignment.unplaced, strict=True
        ):
            if why:
                numbered.append(replace(photo, unplaced=why))
                continue
            fates = np.full(len(photo.detections), UNPLACED)
            fates[self.survey.sightings.rows[own]] = ids[own]
            unplaced = NEAR_HORIZON if (fates == UNPLACED).any() else None
            numbered.append(replace(photo, object_ids=fates, unplaced=unplaced))
        return numbered

    def footprints(self) -> geopandas.GeoDataFrame:
        flight, cameras = self.survey.flight, self.survey.cameras
        corrections = self.alignment.corrections()
        taken = [photo.taken and photo.taken.isoformat(" ") for photo in flight.photos]
        table = {
            "source": pandas.Series([photo.name for photo in self.photos], dtype=str),
            "taken": pandas.Series(taken, dtype=str),
            "boxes": np.bincount(self.survey.sightings.photos, minlength=len(flight)),
            "links": cameras.links,
            "heading": heading(cameras.rotations).round(1) % 360,
            "heading_fix": corrections["heading_fix"].round(1),
            "shift_m": corrections["shift_m"].round(2),
            "height_m": cameras.heights.round(1),
            "height_fix_m": corrections["height_fix_m"].round(1),
        }
        outlines = shapely.orient_polygons(list(map(self.survey.footprint, range(len(flight)))))
        return geopandas.GeoDataFrame(table, geometry=outlines, crs=_DEGREES)[cameras.placed]

    def coverage(
        self, footprints: geopandas.GeoDataFrame, aoi: shapely.Geometry | None
    ) -> Coverage:
        """`footprints` are its own, and the area of interest is in their CRS."""
        ground = footprints.union_all()
        date = self.survey.flight.taken or max(photo.date or datetime.min for photo in self.photos)
        name = f"the photos {some_of([photo.name for photo in self.photos])}"
        return Coverage(name, ground, ground if aoi is None else ground & aoi, date, is_flight=True)

    def _on_map(self, classes: Sequence[ClassInfo], boxes: Boxes) -> geopandas.GeoDataFrame:
        """The sightings as features. Those of oblique photos are measured free of perspective."""
        sighted, on_grid = self._sighted(), []
        for each, rotation in zip(sighted, self.survey.cameras.rotations, strict=True):
            assert each.photo is not None and each.photo.lens is not None
            own = each.detections.boxes
            if is_oblique(rotation):
                own = own.transformed(GroundPlane(each.photo.lens, rotation, 1).from_pixels)
            on_grid.append(own)
        return on_map(sighted, classes, boxes, _DEGREES, Boxes.concatenate(on_grid))

    def _slices(self) -> list[slice]:
        """Each photo's rows among the sightings."""
        starts = np.searchsorted(self.survey.sightings.photos, np.arange(len(self.photos) + 1))
        return list(map(slice, starts[:-1], starts[1:]))

    def _sighted(self) -> list[Scanned]:
        """The photos, with only the boxes that are sightings."""
        rows = self.survey.sightings.rows
        return [
            replace(photo, detections=photo.detections[rows[own]])
            for photo, own in zip(self.photos, self._slices(), strict=True)
        ]

    def _sighting_ids(self, object_ids: Ints) -> Ints:
        objects = self.survey.objects
        ids = np.full(len(objects), OUTVOTED)
        ids[objects >= 0] = object_ids[objects[objects >= 0]]
        return ids


def place_photos(
    scanned: Sequence[Scanned],
    keypoints: Callable[[Scanned], Keypoints],
    rescan: Rescan,
    thresholds: Floats,
    workers: int,
    progress: Progress,
) -> list[PlacedFlight]:
    """Match and solve the flights that the photos among `scanned` belong to."""
    photos = {key: s.photo for key, s in enumerate(scanned) if s.photo and not s.unplaced}
    found = {key: scanned[key].detections for key in photos}
    matcher = Matcher(lambda key: keypoints(scanned[key]), workers) if len(scanned) > 1 else None
    placed = []
    for aligned in align(photos, found, matcher, progress):
        first = [scanned[key] for key in aligned.flight.keys]
        again = _in_matched_poses(aligned, first, rescan, workers)
        own = [
            new or replace(old, detections=Detections())
            for new, old in zip(again, first, strict=True)
        ]
        kept = aligned.without({row for row, new in enumerate(again) if not new}, "not searched")
        boxes, grounds = [photo.detections for photo in own], [photo.ground for photo in own]
        solved = survey(kept.flight, kept.cameras, boxes, grounds, thresholds)
        placed.append(PlacedFlight(kept, solved, own))
    return placed


def _in_matched_poses(
    aligned: Alignment, photos: list[Scanned], rescan: Rescan, workers: int
) -> list[Scanned | None]:
    """The photos, with those searched again whose tags gave the wrong scale or tilt."""

    def in_pose(row: int) -> Scanned | None:
        photo, scale, rotation = photos[row], photos[row].scale, aligned.cameras.rotations[row]
        if scale.gsd_cm is None:
            return photo
        is_guess = scale.basis == "guess"
        if aligned.unplaced[row]:
            return rescan(photo, None, None) if is_guess else photo
        wrong_tilt = _is_wrongly_rectified(aligned.tagged[row], rotation)
        if scale.basis == "given":
            return rescan(photo, scale, rotation) if wrong_tilt else photo
        matched = aligned.gsd_cm(row)
        right_scale = 1 / _WRONG_SCALE_FACTOR < matched[0] / scale.gsd_cm[0] < _WRONG_SCALE_FACTOR
        if is_guess or wrong_tilt or not right_scale:
            return rescan(photo, Scale(matched, "matches"), rotation)
        return photo

    with ThreadPoolExecutor(workers, thread_name_prefix="geodet-files") as pool:
        return list(map_ahead(pool, in_pose, range(len(photos)), 2 * workers))


def _is_wrongly_rectified(tagged: Photo, rotation: Floats) -> bool:
    """Whether a search by the tags saw the ground otherwise than one at the matched `rotation`."""
    if tagged.lens is not None and tagged.lens.cropped:  # it was searched as shot
        return is_oblique(rotation)
    has_moved = tagged.rotation[2] @ rotation[2] < np.cos(np.radians(_WRONG_TILT_DEGREES))
    return bool(has_moved) and (is_oblique(tagged.rotation) or is_oblique(rotation))


def mention_doubts(footprints: geopandas.GeoDataFrame) -> None:
    alone = footprints[footprints.links == 0]
    if len(alone) and len(footprints) > 1:
        log.warning(
            "%s: no match with another photo, so placed by the tags alone.",
            some_of(alone.source.tolist()),
        )
    turned = footprints[footprints.heading_fix.abs() > _WRONG_YAW_DEGREES]
    if len(turned):
        log.warning(
            "%s: the yaw tag is off by up to %.0f degrees; corrected from overlapping photos.",
            some_of(turned.source.tolist()),
            turned.heading_fix.abs().max(),
        )
    moved = footprints[footprints.shift_m > _WRONG_POSITION_M]
    if len(moved):
        log.warning(
            "%s: the GPS position is off by up to %.0f m; corrected from overlapping photos.",
            some_of(moved.source.tolist()),
            moved.shift_m.max(),
        )
