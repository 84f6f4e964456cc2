"""From boxes in pixels to rows of a layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError

from geodet.antimeridian import unwrapped
from geodet.arrays import Shapes
from geodet.boxes import Boxes, Detections
from geodet.errors import InputError
from geodet.imagery.placement import Placement, flipped
from geodet.models.card import ClassInfo
from geodet.results.measures import measure
from geodet.results.schema import PIXEL_COLUMNS

Geo = TypeVar("Geo", geopandas.GeoDataFrame, geopandas.GeoSeries)


@dataclass(frozen=True)
class ImageDetections:
    """The detections of one image, in its pixels."""

    name: str
    detections: Detections
    size: tuple[int, int]
    placement: Placement | None


def pixel_table(
    images: Sequence[ImageDetections], classes: Sequence[ClassInfo]
) -> pandas.DataFrame:
    """The fields that every detection has."""
    found = Detections.concatenate(each.detections for each in images)
    counts = [len(each.detections) for each in images]
    sources = np.repeat(np.array([each.name for each in images], object), counts)
    sizes = np.repeat(np.reshape([each.size * 2 for each in images], (-1, 4)), counts, axis=0)
    envelopes = found.boxes.bounds.clip(0, sizes)  # a rotated box's corner may lie past the edge
    return pandas.DataFrame(
        {
            "class": pandas.Series(
                np.array([info.name for info in classes], object)[found.classes], dtype=str
            ),
            # Rounded down, so that filtering a result by confidence equals running at it.
            "confidence": np.floor(found.scores * 1e4) / 1e4,
            "source": pandas.Series(sources, dtype=str),
            **dict(zip(PIXEL_COLUMNS, envelopes.round(2).T, strict=True)),
        }
    )


def pixel_shapes(boxes: Boxes) -> Shapes:
    """Polygons that overlay a plain image in QGIS."""
    shapes: Shapes = flipped(shapely.polygons(boxes.corners.round(2)))
    return shapes


def pixel_features(
    images: Sequence[ImageDetections], classes: Sequence[ClassInfo]
) -> geopandas.GeoDataFrame:
    """The detections of plain images, with no CRS."""
    boxes = Boxes.concatenate(each.detections.boxes for each in images)
    return geopandas.GeoDataFrame(pixel_table(images, classes), geometry=pixel_shapes(boxes))


def map_features(
    images: Sequence[ImageDetections], classes: Sequence[ClassInfo], crs: CRS
) -> geopandas.GeoDataFrame:
    """The detections of georeferenced rasters, in order, in one CRS."""
    frames = []
    for own_crs, group in groupby(images, lambda each: each.placement and each.placement.crs):
        alike = list(group)
        boxes = Boxes.concatenate(map(_on_ground, alike))
        frames.append(to_crs(on_map(alike, classes, boxes, own_crs), crs, alike[0].name))
    return frames[0] if len(frames) == 1 else pandas.concat(frames, ignore_index=True)


def on_map(
    images: Sequence[ImageDetections],
    classes: Sequence[ClassInfo],
    boxes: Boxes,
    crs: CRS,
    on_grid: Boxes | None = None,
) -> geopandas.GeoDataFrame:
    """The detections of the images as features. `boxes` says where each lies on the map.

    `on_grid` has them in the plane whose axes `width_m` and `height_m` follow, if not in pixels.
    """
    found = Detections.concatenate(each.detections for each in images)
    on_grid = found.boxes if on_grid is None else on_grid
    is_round = np.array([info.is_round for info in classes], bool)[found.classes]
    return geopandas.GeoDataFrame(
        pixel_table(images, classes).assign(**measure(on_grid, boxes, crs, is_round)),
        geometry=shapely.orient_polygons(shapely.polygons(boxes.corners)),
        crs=crs,
    )


def to_crs(shapes: Geo, crs: CRS, name: str) -> Geo:
    if shapes.crs == crs:
        return shapes
    try:
        converted = shapes.to_crs(crs)
    except ProjError as error:
        raise InputError(f"Cannot convert {name} from {shapes.crs.name} to {crs.name}.") from error
    whole = geopandas.GeoSeries(unwrapped(converted.geometry), converted.index, crs)
    return whole if isinstance(shapes, geopandas.GeoSeries) else converted.set_geometry(whole)


def _on_ground(image: ImageDetections) -> Boxes:
    assert image.placement is not None
    return image.detections.boxes.transformed(image.placement.to_ground)
