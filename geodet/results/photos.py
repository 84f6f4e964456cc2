"""The part that drone photos have in a result: objects, footprints and sightings."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodet.arrays import Floats, Ints
from geodet.boxes import Boxes
from geodet.errors import some_of
from geodet.models.card import ClassInfo
from geodet.photos.flight import split_flights
from geodet.photos.keypoints import Keypoints
from geodet.photos.links import find_links
from geodet.photos.photo import NEAR_HORIZON, NO_HEADING
from geodet.photos.survey import Survey, survey
from geodet.progress import Progress, part_of
from geodet.results.mapping import on_map
from geodet.results.scanned import OUTVOTED, UNPLACED, Scanned
from geodet.results.schema import geometry_last
from geodet.results.surveys import Coverage

log = logging.getLogger(__name__)

_DEGREES = CRS(4326)
_WRONG_YAW_DEGREES = 20
_WRONG_HEIGHT_FACTOR = 1.3


@dataclass(frozen=True)
class PlacedFlight:
    """One flight on the map. Its layers are in degrees."""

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
        best = on_map(self._sighted(), classes, Boxes(corners), _DEGREES).iloc[solved.best]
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
        layer = on_map(self._sighted(), classes, boxes, _DEGREES)
        return geometry_last(layer.assign(object_id=ids.where(ids > 0)))

    def numbered_photos(self, object_ids: Ints) -> list[Scanned]:
        """The photos, with what became of each of their boxes."""
        numbered, ids = [], self._sighting_ids(object_ids)
        for photo, own, placed in zip(
            self.photos, self._slices(), self.survey.cameras.placed, strict=True
        ):
            if not placed:
                numbered.append(replace(photo, unplaced=NO_HEADING))
                continue
            fates = np.full(len(photo.detections), UNPLACED)
            fates[self.survey.sightings.rows[own]] = ids[own]
            unplaced = NEAR_HORIZON if (fates == UNPLACED).any() else None
            numbered.append(replace(photo, object_ids=fates, unplaced=unplaced))
        return numbered

    def footprints(self) -> geopandas.GeoDataFrame:
        flight, cameras = self.survey.flight, self.survey.cameras
        heights = cameras.positions[:, 2] - cameras.levels
        # The way that the top of the frame and the lens point together is a heading at any tilt.
        east, north, _ = (cameras.rotations @ np.array([0, -1, 1])).T
        turns = np.where(flight.has_heading, -np.degrees(cameras.turns), np.nan)
        taken = [photo.taken and photo.taken.isoformat(" ") for photo in flight.photos]
        table = {
            "source": pandas.Series([photo.name for photo in self.photos], dtype=str),
            "taken": pandas.Series(taken, dtype=str),
            "boxes": np.bincount(self.survey.sightings.photos, minlength=len(flight)),
            "links": cameras.links,
            "heading": np.degrees(np.arctan2(east, north)).round(1) % 360,
            "heading_fix": turns.round(1),
            "shift_m": np.hypot(*(cameras.positions - flight.positions)[:, :2].T).round(2),
            "height_m": heights.round(1),
            "height_fix_m": (heights - flight.heights).round(1),
        }
        edges = [self.survey.footprint(index) for index in range(len(flight))]
        outlines = shapely.orient_polygons(shapely.convex_hull(shapely.multipoints(edges)))
        return geopandas.GeoDataFrame(table, geometry=outlines, crs=_DEGREES)[cameras.placed]

    def coverage(
        self, footprints: geopandas.GeoDataFrame, aoi: shapely.Geometry | None
    ) -> Coverage:
        """`footprints` are its own, and the area of interest is in their CRS."""
        ground = footprints.union_all()
        date = max(photo.date or datetime.min for photo in self.photos)
        name = f"the photos {some_of([photo.name for photo in self.photos])}"
        return Coverage(name, ground, ground if aoi is None else ground & aoi, date, is_flight=True)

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
    thresholds: Floats,
    workers: int,
    progress: Progress,
) -> list[PlacedFlight]:
    """Match and solve the flights that the photos among `scanned` belong to."""
    photos = {key: s.photo for key, s in enumerate(scanned) if s.photo and not s.unplaced}
    placed = []
    for flight in split_flights(photos):
        share = part_of(progress, len(flight) / len(photos))
        links = find_links(flight, lambda key: keypoints(scanned[key]), workers, share)
        own = [scanned[key] for key in flight.keys]
        solved = survey(flight, links, [photo.detections for photo in own], thresholds)
        placed.append(PlacedFlight(solved, own))
    return placed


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
    factor = (footprints.height_m / (footprints.height_m - footprints.height_fix_m)).median()
    if not 1 / _WRONG_HEIGHT_FACTOR < factor < _WRONG_HEIGHT_FACTOR:
        log.warning(
            "The ground is %.1f times as far below the camera as stated, so the photos may have "
            "been searched at the wrong scale.",
            factor,
        )
