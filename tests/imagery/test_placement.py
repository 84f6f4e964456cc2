"""A 4 x 2 m object at 60 N is the same polygon however the raster says where it is."""

import numpy as np
import pytest
import shapely
from pyproj import CRS, Transformer
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

import geodet
from geodet.errors import InputError
from tests.helpers import GRID, UTM, assert_boxes, scene, write_image, write_raster

BOX = (100, 60, 140, 80)
GROUND = shapely.box(500_010, 6_649_992, 500_014, 6_649_994)
CUSTOM = "+proj=tmerc +lat_0=60 +lon_0=15.001 +ellps=WGS84 +units=us-ft"


def grid_in(crs):
    """The same ground as GRID, in another CRS."""
    points = [GRID @ pixel for pixel in ((0, 0), (100, 0), (0, 100))]
    (x, y), (x1, y1), (x2, y2) = Transformer.from_crs(UTM, crs, always_xy=True).itransform(points)
    return Affine((x1 - x) / 100, (x2 - x) / 100, x, (y1 - y) / 100, (y2 - y) / 100, y)


def assert_on_ground(found):
    assert len(found) == 1
    assert found.to_crs(UTM).geometry[0].hausdorff_distance(GROUND) < 0.02
    assert sorted(found.loc[0, ["width_m", "height_m"]]) == pytest.approx([2, 4], abs=0.02)


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:3857", "EPSG:3006", "EPSG:32633+5773", "EPSG:3035", CUSTOM]
)
def test_any_crs(crs, tmp_path, blobs):
    path = write_raster(tmp_path / "a.tif", scene([BOX]), crs=crs, transform=grid_in(crs))
    found = geodet.detect(path, model=blobs)
    assert_on_ground(found)
    assert found.crs.is_geographic == CRS(crs).is_geographic


def test_oblong_pixels(tmp_path, blobs):
    tall = scene([BOX]).repeat(3, axis=2)
    path = write_raster(tmp_path / "a.tif", tall, transform=GRID @ Affine.scale(1 / 3, 1))
    assert_on_ground(geodet.detect(path, model=blobs))


@pytest.mark.parametrize("how", ["south-up", "rotated", "gcps"])
def test_any_orientation(how, tmp_path, blobs):
    pixels = scene([BOX])
    corners = [(0, 0), (300, 0), (0, 200), (300, 200)]
    gcps = [GroundControlPoint(row, col, *GRID @ (col, row)) for col, row in corners]
    pixels, profile = {
        "south-up": (pixels[:, ::-1], {"transform": GRID @ Affine(1, 0, 0, 0, -1, 200)}),
        "rotated": (
            np.rot90(pixels, axes=(1, 2)),
            {"transform": GRID @ Affine(0, -1, 300, 1, 0, 0)},
        ),
        "gcps": (pixels, {"transform": None, "gcps": gcps}),
    }[how]
    found = geodet.detect(write_raster(tmp_path / "a.tif", pixels, **profile), model=blobs)
    assert_on_ground(found)
    assert found.geometry[0].exterior.is_ccw


def test_a_world_file_needs_a_prj_or_a_source_crs(tmp_path, blobs):
    path = write_image(tmp_path / "a.png", scene([BOX]))
    path.with_suffix(".pgw").write_text("0.1\n0\n0\n-0.1\n500000.05\n6649999.95\n")
    with pytest.raises(InputError, match="source_crs"):
        geodet.detect(path, model=blobs)
    assert_on_ground(geodet.detect(path, model=blobs, source_crs=UTM))
    path.with_suffix(".prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"))
    assert_on_ground(geodet.detect(path, model=blobs))


def test_a_plain_image_gives_pixel_boxes_with_y_negative(tmp_path, blobs):
    found = geodet.detect(write_image(tmp_path / "a.png", scene([BOX])), model=blobs, gsd_cm=10)
    assert found.crs is None and "width_m" not in found
    assert found.geometry[0].bounds == (100, -80, 140, -60)


def test_far_columns_and_large_northings_keep_their_precision(tmp_path, blobs):
    box = (70_000, 5, 70_040, 25)
    grid = Affine(0.1, 0, 496_000, 0, -0.1, 9_900_000)
    path = write_raster(
        tmp_path / "a.tif", scene([box], 70_100, 32), crs="EPSG:32733", transform=grid
    )
    found = geodet.detect(path, model=blobs)
    assert_boxes(found, [box])
    assert found.total_bounds == pytest.approx(
        [503_000, 9_899_997.5, 503_004, 9_899_999.5], abs=1e-3
    )
