"""Zones and areas of interest, from layers as people draw and save them."""

import logging
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import shapely
from pyproj import CRS

from geodet.antimeridian import repeated, unwrapped
from geodet.arrays import Floats
from geodet.errors import InputError
from geodet.imagery.placement import are_degrees
from geodet.vector.reading import LayerLike, as_layer

log = logging.getLogger(__name__)

# An outline drawn without snapping ends near its start. This is the gap as a share of its length.
_WIDEST_GAP = 0.01
_MOST_LISTED = 5
# Read in a wrong projection or unit, shapes land hundreds of kilometres off.
_NEAR_M = 10_000
_EARTH_RADIUS_M = 6_371_000


def read_areas(
    given: LayerLike, name: str, ground: geopandas.GeoSeries | None = None
) -> geopandas.GeoDataFrame:
    """The polygons and closed lines of a file, or of shapes called `name`, as valid polygons.

    Features that enclose no area are left out and logged. Raises `InputError` if all are.
    Shapes with no CRS get that of the `ground` that they were drawn on, or else degrees.
    """
    layer = as_layer(given, name)
    name = str(given) if isinstance(given, str | Path) else name
    if layer.crs is None and ground is not None and ground.crs is not None:
        layer = layer.set_crs(_likely_crs(layer.geometry, ground, name))
    shapes = unwrapped(layer.geometry)
    polygonal = np.isin(
        shapely.get_type_id(shapes),
        [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON],
    )
    shapes[polygonal] = _mended(shapes[polygonal])
    for index in np.flatnonzero(~polygonal):
        shapes[index] = _enclosed(shapes[index])
    keep = shapely.area(shapes) > 0
    if not keep.any():
        raise InputError(f"{name} holds no polygons or closed lines.")
    _mention_left_out(layer, ~keep, name)
    return layer.set_geometry(shapes, crs=layer.crs)[keep]


def _likely_crs(shapes: geopandas.GeoSeries, ground: geopandas.GeoSeries, name: str) -> CRS:
    """Degrees or the ground's CRS. Raises `InputError` if neither puts the shapes near it."""
    crs: CRS = ground.crs
    points = shapely.get_coordinates(ground.to_numpy())
    if are_degrees(shapes, crs, points[0] if len(points) else None):
        return CRS(4326)
    if len(points) and shapes.notna().any() and not _is_near(shapes.set_crs(crs), points):
        raise InputError(
            f"{name} has no CRS, and read in degrees or in the detections' CRS its shapes lie far "
            "from them. Assign it its CRS in a GIS, and save it as a GeoPackage."
        )
    return crs


def _is_near(shapes: geopandas.GeoSeries, points: Floats) -> bool:
    reach = _NEAR_M / shapes.crs.axis_info[0].unit_conversion_factor
    if shapes.crs.is_geographic:  # whose unit is given in radians
        reach /= _EARTH_RADIUS_M
    extent = shapely.box(*points.min(axis=0) - reach, *points.max(axis=0) + reach)
    return bool(shapely.intersects(repeated(shapes), extent).any())


def _enclosed(shape: Any) -> Any:
    """The ground within a feature's closed lines and polygons. A ring inside a ring is a hole."""
    parts = shapely.get_parts(shapely.get_parts(shape))  # a collection may hold multipart shapes
    dimensions = shapely.get_dimensions(parts)
    area = shapely.Polygon()
    lines = shapely.line_merge(shapely.multilinestrings(parts[dimensions == 1]))
    for line in shapely.get_parts(lines):
        points = shapely.get_coordinates(line)
        if len(points) > 3 and np.hypot(*(points[0] - points[-1])) <= _WIDEST_GAP * line.length:
            area ^= _mended(shapely.Polygon(points))
    return shapely.union_all([area, *_mended(parts[dimensions == 2])])


def _mended(polygons: Any) -> Any:
    return shapely.make_valid(polygons, method="structure", keep_collapsed=False)


def _mention_left_out(layer: geopandas.GeoDataFrame, left_out: Any, name: str) -> None:
    fields = layer[left_out].drop(columns=layer.geometry.name)
    blank = (fields.isna() | fields.isin([""])).all(axis=1) & layer.geometry[left_out].isna()
    numbers = np.flatnonzero(left_out)[~blank.to_numpy()] + 1  # a table's empty rows are nothing
    if len(numbers):
        listed = ", ".join(map(str, numbers[:_MOST_LISTED]))
        if len(numbers) > _MOST_LISTED:
            listed += f" and {len(numbers) - _MOST_LISTED} more"
        log.warning(
            "%s: left out feature %s. Only intact polygons and closed lines are areas.",
            name,
            listed,
        )
