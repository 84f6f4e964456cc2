"""One result from many sources, with each object once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodet.arrays import Bools, Ints
from geodet.errors import InputError
from geodet.imagery.placement import flipped, region_on_map
from geodet.models.card import ClassInfo
from geodet.results.mapping import map_features, pixel_features, pixel_table, to_crs
from geodet.results.rasters import piece_together, raster_coverages
from geodet.results.scanned import LEFT_OUT, Scanned
from geodet.results.schema import geometry_last, stacked
from geodet.results.surveys import count_once

if TYPE_CHECKING:
    from geodet.results.photos import PlacedFlight

_PHOTOS = "the photos"


@dataclass(frozen=True)
class Joined:
    objects: geopandas.GeoDataFrame
    companions: dict[str, pandas.DataFrame]
    searched: geopandas.GeoSeries
    scanned: list[Scanned]
    """The sources, with what became of each photo's boxes."""


def join(
    scanned: Sequence[Scanned],
    flights: Sequence["PlacedFlight"],
    classes: Sequence[ClassInfo],
    crs: CRS | None,
    aoi: geopandas.GeoSeries | None,
) -> Joined:
    """On the map if any source is: in `crs`, the first raster's, or the first flight's UTM zone."""
    scanned = list(scanned)
    for flight in flights:
        if not flight.survey.cameras.placed.any():
            _update(scanned, flight, np.empty(0, int))
    flights = [flight for flight in flights if flight.survey.cameras.placed.any()]
    own = [each.placement.crs for each in scanned if each.placement]
    if own := own or [flight.utm_zone for flight in flights]:
        return _on_map(scanned, flights, classes, crs or own[0], aoi)
    if crs:
        path = scanned[0].source.path
        raise InputError(f"{path} is not georeferenced, so $crs cannot apply.", "crs")
    searched = flipped(shapely.union_all([each.searched for each in scanned]))
    objects = _numbered(pixel_features(scanned, classes))
    return Joined(objects, {}, geopandas.GeoSeries([searched]), scanned)


def _on_map(
    scanned: list[Scanned],
    flights: Sequence["PlacedFlight"],
    classes: Sequence[ClassInfo],
    crs: CRS,
    aoi: geopandas.GeoSeries | None,
) -> Joined:
    rasters = [each for each in scanned if each.placement]
    coverages = raster_coverages(rasters, crs)
    layers = [map_features(rasters, classes, crs)] if rasters else []
    counts = [len(each.detections) for each in rasters]

    region, footprints = None, []
    if flights and aoi is not None:
        region = region_on_map(aoi, crs, _PHOTOS)
    for flight in flights:
        footprints.append(to_crs(flight.footprints(), crs, _PHOTOS))
        coverages.append(flight.coverage(footprints[-1], region))
        layers.append(to_crs(flight.objects(classes), crs, _PHOTOS))
        counts.append(len(layers[-1]))

    boxes, owners = stacked(*layers), np.repeat(np.arange(len(counts)), counts)
    counted = count_once(boxes, owners, coverages)
    piece_together(boxes, owners, counted, rasters, classes)
    # Rasters were searched only inside the area of interest, but photos whole.
    best = counted.best[
        (owners[counted.best] < len(rasters)) | _within(boxes, counted.best, region)
    ]
    ids_by_group = np.full(len(boxes), LEFT_OUT)
    ids_by_group[counted.groups[best]] = np.arange(1, len(best) + 1)

    companions = {}
    if flights:
        sightings = []
        for owner, flight in enumerate(flights, len(rasters)):
            object_ids = ids_by_group[counted.groups[owners == owner]]
            sightings.append(to_crs(flight.sightings(classes, object_ids), crs, _PHOTOS))
            _update(scanned, flight, object_ids)
        companions = {"footprints": stacked(*footprints), "sightings": stacked(*sightings)}
    if rest := [replace(s, detections=s.unlocated) for s in scanned if len(s.unlocated)]:
        companions["unlocated"] = pixel_table(rest, classes)
    searched = shapely.union_all([each.searched for each in coverages]).simplify(0)
    objects = _numbered(boxes.iloc[best].reset_index(drop=True))
    return Joined(objects, companions, geopandas.GeoSeries([searched], crs=crs), scanned)


def _within(boxes: geopandas.GeoDataFrame, rows: Ints, region: shapely.Geometry | None) -> Bools:
    if region is None:
        return np.ones(len(rows), bool)
    shapely.prepare(region)
    inside: Bools = shapely.intersects(region, shapely.centroid(boxes.geometry.to_numpy()[rows]))
    return inside


def _numbered(objects: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    return geometry_last(objects.assign(object_id=np.arange(1, len(objects) + 1)))


def _update(scanned: list[Scanned], flight: "PlacedFlight", object_ids: Ints) -> None:
    numbered = flight.numbered_photos(object_ids)
    for key, photo in zip(flight.survey.flight.keys, numbered, strict=True):
        scanned[key] = photo
