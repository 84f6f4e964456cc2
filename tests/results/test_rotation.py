"""Rotated boxes keep their true size and direction, from the pixels to the layer and back."""

import cv2
import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from pyproj import Geod
from rasterio.enums import Resampling
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

import geodet
from geodet.boxes import Boxes
from geodet.models.card import ClassInfo
from tests.helpers import (
    GRID,
    PIXELS,
    UTM,
    blob_model,
    scene,
    turned_scene,
    write_outlines,
    write_raster,
)
from tests.photos.car_park import car_park
from tests.photos.simulator import Shot, fly

COMPASS = np.array([10, 45, 80, 125, 170])
SIZES = np.column_stack([np.arange(40, 65, 5), np.full(5, 18)])
CENTRES = [(120, 120), (200, 130), (280, 200), (200, 270), (125, 230)]
VEHICLES = Boxes.from_centres(CENTRES, SIZES, np.radians(COMPASS - 90))
PICTURE = turned_scene(VEHICLES, 400, 400)


def turned(path, degrees=37):
    matrix = cv2.getRotationMatrix2D((199.5, 199.5), degrees, 1)
    pixels = np.stack([cv2.warpAffine(band, matrix, (400, 400)) for band in PICTURE])
    return write_raster(path, pixels, transform=GRID @ Affine.rotation(degrees, (200, 200)))


def mirrored(path):
    return write_raster(path, PICTURE[..., ::-1], transform=GRID @ Affine(-1, 0, 400, 0, 1, 0))


def in_degrees(path):
    """At 60 N, so that a pixel is twice as tall as it is wide."""
    plain = write_raster(path.with_name("plain.tif"), PICTURE)
    options = {"crs": "EPSG:4326", "resampling": Resampling.bilinear}
    with rasterio.open(plain) as original, WarpedVRT(original, **options) as moved:
        rasterio.shutil.copy(moved, path)
    return path


STORED = [lambda path: write_raster(path, PICTURE), turned, mirrored, in_degrees]


def assert_true(found, compass=COMPASS):
    found = found.sort_values("length_m")
    np.testing.assert_allclose(found[["length_m", "breadth_m"]], SIZES / 10, atol=0.1)
    np.testing.assert_allclose(found.area_m2, SIZES.prod(axis=1) / 100, rtol=0.06)
    np.testing.assert_allclose(found.angle_deg, compass, atol=1)


@pytest.mark.parametrize("write", STORED)
def test_lengths_and_compass_angles_do_not_depend_on_the_grid(write, tmp_path, turned_blobs):
    found = geodet.detect(write(tmp_path / "a.tif"), model=turned_blobs, chip_size=128)
    assert_true(found)
    np.testing.assert_allclose(found.to_crs(UTM).area, found.area_m2, rtol=0.005)


def test_the_angle_is_from_true_north_not_the_grids(tmp_path, turned_blobs):
    far_east = Affine.translation(160_000, 0) @ GRID
    path = write_raster(tmp_path / "a.tif", PICTURE, transform=far_east)
    line = geopandas.GeoSeries.from_xy([far_east.c] * 2, [GRID.f, GRID.f + 1], crs=UTM).to_crs(4326)
    convergence = Geod(ellps="WGS84").inv(*line.get_coordinates().to_numpy().ravel())[0]
    assert convergence > 2
    assert_true(geodet.detect(path, model=turned_blobs), COMPASS + convergence)


def test_the_pixel_box_and_its_size_stay_the_upright_envelope(tmp_path, turned_blobs):
    path = write_raster(tmp_path / "a.tif", PICTURE)
    found = geodet.detect(path, model=turned_blobs).sort_values("length_m")
    np.testing.assert_allclose(found[PIXELS], VEHICLES.bounds, atol=1)
    np.testing.assert_allclose(
        found[["width_m", "height_m"]], VEHICLES.envelopes.sizes / 10, atol=0.1
    )


def test_a_round_class_has_a_diameter_and_no_angle(tmp_path):
    model = blob_model(classes=[ClassInfo("Palm trees"), ClassInfo("pool")])
    found = geodet.detect(write_raster(tmp_path / "a.tif", scene([(20, 20, 84, 76)])), model=model)
    assert found.loc[0, ["length_m", "breadth_m"]].tolist() == [6, 6]
    assert found.area_m2[0] == pytest.approx(np.pi * 3.2 * 2.8, abs=0.05)
    assert found.angle_deg.isna().all()


def test_an_object_across_two_tiles_is_pieced_together_along_its_sides(tmp_path, turned_blobs):
    lorry = Boxes.from_centres([(160, 100)], [(100, 24)], np.radians(-20))
    for left in (0, 150):
        part = turned_scene(lorry)[..., left : left + 150]
        write_raster(tmp_path / f"{left}.tif", part, transform=GRID @ GRID.translation(left, 0))
    (found,) = geodet.detect(tmp_path, model=turned_blobs).itertuples()
    assert found.length_m == pytest.approx(10, abs=0.3)
    assert found.angle_deg == pytest.approx(70, abs=3)


def test_photos_give_compass_angles_whatever_their_heading(tmp_path, turned_blobs):
    shots = [Shot(east, yaw=yaw) for east, yaw in ((-8, 35), (0, 60), (8, 200))]
    fly(tmp_path, car_park([(0, 10), (2.5, 10)]), shots)
    found = geodet.detect(tmp_path, model=turned_blobs)
    assert found.sightings.tolist() == [3, 3]
    np.testing.assert_allclose(found[["length_m", "breadth_m"]], [(4, 1.6)] * 2, atol=0.15)
    assert (np.abs(found.angle_deg - 90) > 88).all()


@pytest.mark.parametrize("write", [STORED[0], in_degrees])
def test_rotated_iou_is_used_where_both_sides_have_it(write, tmp_path, blobs, turned_blobs):
    path = write(tmp_path / "a.tif")
    outlines = write_outlines(tmp_path / "outlines.gpkg", VEHICLES)
    upright = write_outlines(tmp_path / "upright.gpkg", VEHICLES.envelopes)
    everywhere = geopandas.GeoSeries([shapely.box(14, 59, 16, 61)], crs=4326)
    for labels, model, kind in [
        (outlines, turned_blobs, "rotated"),
        (upright, turned_blobs, "upright"),
        (outlines, blobs, "upright"),
    ]:
        scores = geodet.evaluate(path, labels=labels, aoi=everywhere, model=model)
        assert (scores.iou, scores.map50) == (kind, 1)
        assert scores.map > 0.8


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "csv", "shp", "fgb"])
def test_saved_predictions_keep_their_angles(suffix, tmp_path, turned_blobs):
    path = turned(tmp_path / "a.tif")
    geodet.detect(path, saved := tmp_path / f"found.{suffix}", model=turned_blobs)
    right, mirror = (VEHICLES, Boxes.from_centres(CENTRES, SIZES, -VEHICLES.angles))
    scores = [
        geodet.evaluate(path, labels=write_outlines(tmp_path / "l.gpkg", boxes), predictions=saved)
        for boxes in (right, mirror)
    ]
    assert scores[0].iou == "rotated" and scores[0].map > 0.85
    assert scores[1].map50 < 0.6
