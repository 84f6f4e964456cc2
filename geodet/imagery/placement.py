"""Where a raster's pixels lie on the ground."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import shapely
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError
from rasterio.io import DatasetReader
from rasterio.transform import GCPTransformer, RPCTransformer

from geodet.antimeridian import moved_near, repeated
from geodet.arrays import Floats, Shapes
from geodet.errors import InputError, UsageError, reason

if TYPE_CHECKING:
    from geopandas import GeoSeries


@dataclass(frozen=True)
class Placement:
    crs: CRS
    to_ground: Callable[[Floats], Floats]
    """From (n, 2) of column and row to easting and northing, or longitude and latitude."""
    to_pixels: Callable[[Floats], Floats]

    @classmethod
    def identity(cls, crs: CRS) -> Self:
        """For bringing shapes into a CRS, not into an image."""
        return cls(crs, np.asarray, np.asarray)

    def shape_to_ground(self, shape: shapely.Geometry) -> shapely.Geometry:
        """A shape in pixels on the map. Its long sides gain points, as they may bend there."""
        if shape.is_empty:
            return shape
        return shapely.transform(shapely.segmentize(shape, shape.length / 64), self.to_ground)

    def gsd_cm(self, col: float, row: float) -> tuple[float, float]:
        """The true width and height of a pixel on the ground, whatever the CRS's units."""
        points = self.to_ground(np.array([[col, row], [col + 1, row], [col, row + 1]]))
        across, down = 100 * ground_lengths(self.crs, points[[0, 0]], points[1:])
        return float(across), float(down)


def ground_vectors(crs: CRS, starts: Floats, ends: Floats) -> Floats:
    """True metres east and north between points, all (n, 2), whatever the CRS's distortion."""
    to_angles, unit, geod = _surveyor(crs.srs)
    if to_angles is None:  # a local site grid
        return (ends - starts) * unit
    lon, lat = np.degrees(np.array(to_angles.transform(*np.vstack([starts, ends]).T)) * unit)
    count = len(starts)
    bearings, _, metres = geod.inv(lon[:count], lat[:count], lon[count:], lat[count:])
    radians = np.radians(bearings)
    return np.column_stack([metres * np.sin(radians), metres * np.cos(radians)])


def ground_lengths(crs: CRS, starts: Floats, ends: Floats) -> Floats:
    lengths: Floats = np.hypot(*ground_vectors(crs, starts, ends).T)
    return lengths


@lru_cache(64)
def _surveyor(definition: str) -> tuple[Transformer | None, float, Geod]:
    """Slow to build, and the same for all the tiles of a folder."""
    crs = CRS(definition)
    geodetic = crs.geodetic_crs
    to_angles = Transformer.from_crs(crs, geodetic, always_xy=True) if geodetic else None
    unit = (geodetic or crs).axis_info[0].unit_conversion_factor
    return to_angles, unit, crs.get_geod() or Geod(ellps="WGS84")


@lru_cache(64)
def _horizontal_crs(definition: str) -> CRS:
    crs = CRS.from_user_input(definition)
    return crs.to_2d() if len(crs.axis_info) > 2 else crs


def flipped(shapes: Any) -> Any:
    """Between a plain image's pixels and the plane in which QGIS shows it, where y is negative."""
    return shapely.transform(shapes, lambda points: points * (1, -1))


def shapes_to_pixels(shapes: "GeoSeries", placement: Placement | None, name: str) -> Shapes:
    """A GeoSeries as an array of shapes in the pixels of the image `name`.

    Shapes with no CRS are in degrees or the image's own, or for a plain image `flipped`.
    """
    if placement is None:
        if shapes.crs is not None and shapes.crs.geodetic_crs is not None:
            raise InputError(f"{name} is not georeferenced, so shapes on a map do not apply to it.")
        return np.asarray(flipped(shapes.to_numpy()))
    origin = placement.to_ground(np.zeros((1, 2)))[0]
    if shapes.crs is None:
        shapes = shapes.set_crs(
            4326 if are_degrees(shapes, placement.crs, origin) else placement.crs
        )
    if shapes.crs != placement.crs:
        try:
            shapes = shapes.to_crs(placement.crs)
        except ProjError as error:
            message = f"Cannot convert from {shapes.crs.name} to the CRS of {name}."
            raise InputError(message) from error
    # What lies far outside the image's projection has no finite coordinates in it.
    points, owners = shapely.get_coordinates(shapes.to_numpy(), return_index=True)
    lost = np.isin(np.arange(len(shapes)), owners[~np.isfinite(points).all(axis=1)])
    in_pixels: Shapes = shapely.transform(
        moved_near(shapes.mask(lost), origin[0]), placement.to_pixels
    )
    return in_pixels


def shapes_to_region(
    shapes: "GeoSeries", placement: Placement | None, name: str
) -> shapely.Geometry:
    """The union of a GeoSeries of polygons, in the pixels of the image `name`."""
    in_pixels = shapes_to_pixels(shapes, placement, name)
    return shapely.union_all(shapely.make_valid(in_pixels, method="structure"))


def region_on_map(shapes: "GeoSeries", crs: CRS, name: str) -> shapely.Geometry:
    """The union of polygons in `crs`, for photos. Those with no CRS are in degrees, as GPS is."""
    if shapes.crs is None:
        shapes = shapes.set_crs(4326)
    on_map = type(shapes)(shapes_to_pixels(shapes, Placement.identity(crs), name), crs=crs)
    return shapely.union_all(shapely.make_valid(repeated(on_map), method="structure"))


def are_degrees(shapes: "GeoSeries", crs: CRS, anchor: Floats | None) -> bool:
    """Whether shapes with no CRS are longitudes and latitudes, and not in the projected `crs`.

    They are if that puts them within a degree of `anchor`, a point in `crs`, where one is known.
    """
    if not crs.is_projected or not (np.abs(shapes.total_bounds) <= (360, 90, 360, 90)).all():
        return False
    if anchor is None:
        return True
    lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(*anchor)
    return bool(shapely.dwithin(repeated(shapes.set_crs(4326)), shapely.Point(lon, lat), 1).any())


def parse_crs(text: str | int | CRS | None, option: str) -> CRS | None:
    try:
        return None if text is None else CRS.from_user_input(text)
    except ProjError as error:
        message = f"${option} {text!r} is not a CRS. Give one like EPSG:32633."
        raise UsageError(message, option) from error


def find_placement(dataset: DatasetReader, path: str, given_crs: CRS | None) -> Placement | None:
    """None for a plain image."""
    gcps, crs = dataset.gcps
    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    if not dataset.transform.is_identity:
        if dataset.transform.is_degenerate:
            raise InputError(f"{path} has a map transform with pixels of no size.")
        crs = dataset.crs
        forward, back = (partial(_apply, t) for t in (dataset.transform, ~dataset.transform))
    elif len(gcps) >= 3:
        forward, back = _fitted(partial(GCPTransformer, gcps), height=0)
    elif rpcs := dataset.rpcs:
        crs = "EPSG:4326"
        forward, back = _fitted(partial(RPCTransformer, rpcs), rpcs.height_off)
    else:
        return None

    sidecar = Path(path).with_suffix(".prj")
    try:
        crs = given_crs or crs or (sidecar.is_file() and sidecar.read_text("utf-8-sig"))
        if crs:
            return Placement(
                _horizontal_crs(crs if isinstance(crs, str) else crs.to_wkt(version="WKT2_2019")),
                forward,
                back,
            )
    except (ProjError, UnicodeError) as error:
        raise InputError(f"Cannot read the CRS of {path}: {reason(error):.200}.") from error
    raise InputError(
        f"{path} has map coordinates but no CRS. Pass $source_crs, for example EPSG:32633.",
        "source_crs",
    )


def _apply(transform: Any, points: Floats) -> Floats:
    x, y = points.T
    a, b, c, d, e, f = transform[:6]
    return np.column_stack([a * x + b * y + c, d * x + e * y + f])


def _fitted(
    make: Callable[[], Any], height: float
) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
    """Both directions of one of GDAL's fitted transforms."""

    def forward(points: Floats) -> Floats:
        with make() as transformer:
            return np.column_stack(transformer.xy(points[:, 1], points[:, 0], height, offset="ul"))

    def back(points: Floats) -> Floats:
        with make() as transformer:
            rows, cols = transformer.rowcol(points[:, 0], points[:, 1], height, op=np.positive)
            return np.column_stack([cols, rows])

    return forward, back
