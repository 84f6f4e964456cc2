"""Shapes in a CRS whose x starts over at the antimeridian, such as degrees or Web Mercator.

A shape that crosses it may be stored cut in two, with x jumping from 179.9 to -179.9, or with x
running on to 180.1. Only the last form can be measured and tested as it is.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from pyproj import CRS, Transformer

# As a share of the world. A shape that is wider both ways round is taken as it is drawn.
_WIDEST_CROSSING = 10 / 360


def world_width(crs: CRS | None) -> float | None:
    """How far x goes once round the Earth; None for a CRS with no such seam, like a UTM zone."""
    return None if crs is None else _world_width(crs.srs)


def unwrapped(shapes: Any) -> Any:
    """A GeoSeries as an array of shapes, with x running on where one crosses the antimeridian."""
    array = np.array(shapes.to_numpy())
    if (world := world_width(shapes.crs)) is None:
        return array
    west, _, east, _ = shapely.bounds(array).T
    for index in np.flatnonzero(east - west > world * (1 - _WIDEST_CROSSING)):
        points = shapely.get_coordinates(array[index])
        points[points[:, 0] < east[index] - world / 2, 0] += world
        # A box round the whole world would be left with no width.
        if 1e-10 < np.ptp(points[:, 0]) / world < _WIDEST_CROSSING:
            array[index] = shapely.set_coordinates(array[index], points)
    return array


def centroids(shapes: Any) -> Any:
    """The centres of a GeoSeries as an array of points, also of shapes across the antimeridian."""
    return shapely.centroid(unwrapped(shapes))


def moved_near(shapes: Any, x: float) -> Any:
    """A GeoSeries as an array of unwrapped shapes, each moved by whole worlds towards `x`."""
    array = unwrapped(shapes)
    if (world := world_width(shapes.crs)) is None:
        return array
    west, _, east, _ = shapely.bounds(array).T
    turns = np.round((x - (west + east) / 2) / world)
    for turn in np.unique(turns[np.isfinite(turns) & (turns != 0)]):
        array[turns == turn] = _shifted(array[turns == turn], turn * world)
    return array


def repeated(shapes: Any) -> Any:
    """(shapes, copies): a GeoSeries' unwrapped shapes, and again a world to the west and east.

    A point in a shape is in one of its copies, however the x of either is written.
    """
    array, world = unwrapped(shapes), world_width(shapes.crs)
    if world is None:
        return array[:, None]
    return np.column_stack([array, _shifted(array, -world), _shifted(array, world)])


def _shifted(shapes: Any, distance: float) -> Any:
    return shapely.transform(shapes, lambda points: points + np.array([distance, 0]))


@lru_cache(64)
def _world_width(definition: str) -> float | None:
    crs = CRS(definition)
    if crs.geodetic_crs is None:
        return None
    turn = round(math.tau / crs.geodetic_crs.axis_info[0].unit_conversion_factor, 6)
    if crs.is_geographic:
        return turn
    # In a cylindrical projection, x depends on the longitude alone.
    project = Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True).transform
    (start, end, further_north), _ = project([1, 2, 2], [0, 0, 45])
    if math.isfinite(end) and math.isclose(end, further_north):
        return float(abs(end - start) * turn)
    return None
