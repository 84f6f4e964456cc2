"""From the findings of photos to layers of objects, footprints and sightings."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodet.detection.findings import Findings
from geodet.detection.journal import Journal
from geodet.detection.notices import some_of
from geodet.detection.search import Search
from geodet.photos.flight import Flight, split_flights
from geodet.photos.keypoints import Keypoints
from geodet.photos.links import find_links
from geodet.photos.photo import NEAR_HORIZON, NO_HEADING
from geodet.photos.survey import Survey, survey
from geodet.results.mapping import on_map, pixel_table, to_crs
from geodet.scanning.scanner import Progress

log = logging.getLogger(__name__)

_DEGREES = CRS(4326)
_WRONG_YAW_DEGREES = 20
_WRONG_HEIGHT_FACTOR = 1.3


class PhotoLayers(NamedTuple):
    objects: geopandas.GeoDataFrame
    footprints: geopandas.GeoDataFrame
    sightings: geopandas.GeoDataFrame


def place_photos(
    search: Search,
    findings: Sequence[Findings],
    crs: CRS | None,
    journal: Journal | None,
    progress: Progress,
) -> tuple[list[Findings], PhotoLayers | None]:
    """The findings with what became of each photo's boxes, and the layers if any has a place."""
    findings = list(findings)
    photos = {key: f.photo for key, f in enumerate(findings) if f.photo and not f.unplaced}

    def keypoints(key: int) -> Keypoints:
        assert journal is not None  # there is one whenever there are two inputs
        return journal.keypoints(findings[key].input.path)

    def surveyed(flight: Flight) -> Survey:
        share = len(flight) / len(photos)
        links = find_links(flight, keypoints, search.scanner.workers, lambda s: progress(s * share))
        found = [findings[key].detections for key in flight.keys]
        return survey(flight, links, found, search.thresholds)

    parts: list[PhotoLayers] = []
    for each in map(surveyed, split_flights(photos)):
        first_id = 1 + sum(len(part.objects) for part in parts)
        parts.append(_layers(search, each, findings, first_id))
    layers = [pandas.concat(alike, ignore_index=True) for alike in zip(*parts, strict=True)]
    if (footprints := layers[1]).empty:
        return findings, None
    _mention_doubts(footprints)
    crs = crs or _utm_zone(*shapely.get_coordinates(footprints.geometry.iloc[0])[0])
    return findings, PhotoLayers(*(to_crs(layer, crs, "the photos") for layer in layers))


def _layers(search: Search, result: Survey, findings: list[Findings], first_id: int) -> PhotoLayers:
    """One flight's layers, in degrees. Its entries in `findings` are brought up to date."""
    corners = result.object_corners()
    wanted = np.ones(len(corners), bool)
    if search.aoi is not None:
        wanted = shapely.intersects_xy(search.aoi_in_degrees, corners.mean(axis=1))
    ids = np.append(np.where(wanted, first_id - 1 + wanted.cumsum(), 0), 0)[result.objects]

    sightings, seen = result.sightings, []
    starts = np.searchsorted(sightings.photos, np.arange(len(result.flight) + 1))
    for index, key in enumerate(result.flight.keys):
        own, mine = findings[key], slice(starts[index], starts[index + 1])
        seen.append(replace(own, detections=own.detections[sightings.rows[mine]]))
        object_ids = np.full(len(own.detections), -1)
        object_ids[sightings.rows[mine]] = ids[mine]
        if not result.cameras.placed[index]:
            findings[key] = replace(own, unplaced=NO_HEADING)
        else:
            unplaced = NEAR_HORIZON if (object_ids < 0).any() else None
            findings[key] = replace(own, object_ids=object_ids, unplaced=unplaced)

    table = pixel_table(seen, search.scanner.card.names)
    objects = on_map(table.iloc[result.best].reset_index(drop=True), corners, _DEGREES)
    objects = _with(
        objects,
        sightings=np.bincount(result.objects[result.objects >= 0]),
        misses=result.misses,
        error_m=result.errors_m.round(2),
        object_id=ids[result.best],
    )
    every = on_map(table, result.sighting_corners(), _DEGREES)
    every = _with(every, object_id=pandas.Series(ids, dtype="Int64").where(ids > 0))
    names = [each.input.name for each in seen]
    return PhotoLayers(objects[wanted], _footprints(result, names), every)


def _with(frame: geopandas.GeoDataFrame, **columns: object) -> geopandas.GeoDataFrame:
    """More fields, with the geometry still last."""
    return frame.assign(**columns)[[*frame.columns[:-1], *columns, "geometry"]]


def _footprints(result: Survey, names: Sequence[str]) -> geopandas.GeoDataFrame:
    flight, cameras = result.flight, result.cameras
    heights = cameras.positions[:, 2] - cameras.levels
    # The way that the top of the frame and the lens point together is a heading at any tilt.
    east, north, _ = (cameras.rotations @ np.array([0, -1, 1])).T
    turns = np.where(flight.has_heading, -np.degrees(cameras.turns), np.nan)
    table = {
        "source": pandas.Series(names, dtype=str),
        "taken": pandas.Series(
            [p.taken and p.taken.isoformat(" ") for p in flight.photos], dtype=str
        ),
        "boxes": np.bincount(result.sightings.photos, minlength=len(flight)),
        "links": cameras.links,
        "heading": np.degrees(np.arctan2(east, north)).round(1) % 360,
        "heading_fix": turns.round(1),
        "shift_m": np.hypot(*(cameras.positions - flight.positions)[:, :2].T).round(2),
        "height_m": heights.round(1),
        "height_fix_m": (heights - flight.heights).round(1),
    }
    outlines = shapely.convex_hull(
        shapely.multipoints([result.footprint(i) for i in range(len(flight))])
    )
    frame = geopandas.GeoDataFrame(table, geometry=shapely.orient_polygons(outlines), crs=_DEGREES)
    return frame[cameras.placed]


def _mention_doubts(footprints: geopandas.GeoDataFrame) -> None:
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
            "been searched at the wrong scale. --gsd-cm sets it.",
            factor,
        )


def _utm_zone(lon: float, lat: float) -> CRS:
    return CRS((32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60)
