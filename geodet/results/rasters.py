"""The part that georeferenced rasters have in a result."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import geopandas
import numpy as np
import shapely
from pyproj import CRS

from geodet.arrays import Ints
from geodet.imagery.placement import shapes_to_pixels
from geodet.models.card import ClassInfo
from geodet.results.mapping import map_features, to_crs
from geodet.results.scanned import Scanned
from geodet.results.schema import SIZE_COLUMNS
from geodet.results.surveys import Counted, Coverage


def raster_coverages(rasters: Sequence[Scanned], crs: CRS) -> list[Coverage]:
    coverages = []
    for own_crs, group in groupby(rasters, lambda each: each.placement and each.placement.crs):
        alike = list(group)
        shapes = [
            each.placement.shape_to_ground(shape)
            for each in alike
            for shape in (each.ground, each.searched)
            if each.placement
        ]
        on_map = to_crs(geopandas.GeoSeries(shapes, crs=own_crs), crs, alike[0].name).to_numpy()
        pairs = shapely.make_valid(on_map, method="structure").reshape(-1, 2)
        coverages += [
            Coverage(each.name, ground, searched, each.date_or_file_date)
            for each, (ground, searched) in zip(alike, pairs, strict=True)
        ]
    return coverages


def piece_together(
    boxes: geopandas.GeoDataFrame,
    owners: Ints,
    counted: Counted,
    rasters: Sequence[Scanned],
    classes: Sequence[ClassInfo],
) -> None:
    """Give each object that every raster cuts a shape and size that span its pieces.

    `boxes` starts with the detections of `rasters`, in order, and is changed in place.
    """
    from_raster = owners < len(rasters)
    pieces = boxes[from_raster].groupby(counted.groups[from_raster]).indices
    rows, wholes = [], []
    for row in counted.best[counted.is_cut[counted.best] & from_raster[counted.best]]:
        if len(own_pieces := pieces[counted.groups[row]]) == 1:
            continue
        raster = rasters[owners[row]]
        shapes = shapes_to_pixels(boxes.geometry.iloc[own_pieces], raster.placement, raster.name)
        points = shapely.get_coordinates(shapes)
        largest = raster.detections[[row - np.searchsorted(owners, owners[row])]]
        whole = largest.with_boxes(largest.boxes.stretched_over(points))
        rows.append(row)
        wholes.append(replace(raster, detections=whole))
    if rows:
        features = map_features(wholes, classes, boxes.crs)
        for column in (*SIZE_COLUMNS, "geometry"):
            boxes.loc[rows, column] = features[column].to_numpy()
