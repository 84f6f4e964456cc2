"""One reader for results, whichever release, format or edits they come from."""

import shutil
from datetime import date
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely

import geodet
from geodet.errors import InputError
from geodet.labels.loading import load_dataset
from geodet.results.record import Record
from tests.helpers import (
    BOXES,
    PIXELS,
    UTM,
    assert_boxes,
    on_ground,
    scene,
    write_image,
    write_raster,
)
from tests.photos.car_park import car_park
from tests.photos.simulator import Shot, fly

FIRST_RELEASE = Path(__file__).with_name("first_release")
"""Written by geodet 0.1 with the blob model. Never rewrite them: users keep theirs."""


def test_a_geopackage_of_the_first_release_opens_whole():
    result = geodet.read_result(FIRST_RELEASE / "cars.gpkg")
    assert result.objects.source.tolist()[:3] == ["ortho.tif"] * 3
    assert result.counts == {"car": 4, "pool": 0}
    assert result.record == Record("blobs", {"car": 0.5, "pool": 0.5}, "0.1.0")
    sizes = {name: len(table) for name, table in result.companions.items()}
    assert sizes == {"footprints": 2, "sightings": 2, "unlocated": 3}


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "csv"])
def test_results_of_the_first_release_are_counted_and_scored(suffix, ortho):
    path = FIRST_RELEASE / f"cars.{suffix}"
    zone = geopandas.GeoSeries([on_ground((0, 0, 200, 200))], crs=UTM)
    assert geodet.count(path, zone, classes="car")["count"].tolist() == [2]
    labels = geopandas.GeoDataFrame({"class": ["car"] * 3}, geometry=list(map(on_ground, BOXES)))
    assert geodet.evaluate(ortho, labels=labels, predictions=path).map == 1


def test_a_result_records_its_search_and_moves_with_its_imagery(tmp_path, blobs):
    taken = lambda dataset: dataset.update_tags(TIFFTAG_DATETIME="2024:06:01 12:30:00")  # noqa: E731
    ortho = write_raster(tmp_path / "job/flights/a.tif", edit=taken)
    geodet.detect(ortho, tmp_path / "job/cars.gpkg", model=blobs, threshold=0.6, classes="car")
    shutil.move(tmp_path / "job", tmp_path / "moved")
    record = geodet.read_result(tmp_path / "moved/cars.gpkg").record
    assert (record.model, record.thresholds) == ("blobs", {"car": 0.6})
    assert (date.today() - date.fromisoformat(record.date)).days in (0, 1)
    (image,) = record.imagery
    assert Path(image.path).samefile(tmp_path / "moved/flights/a.tif")
    assert (image.source, image.date, image.gsd_cm) == ("a.tif", "2024-06-01T12:30:00", 10)
    assert record.searched.crs == UTM
    assert record.searched[0].symmetric_difference(on_ground((0, 0, 300, 200))).area < 1e-3


def test_thresholds_survive_any_class_name():
    record = Record("m", {"a=1, b": 0.25, "2": 0.001, "tree, 3": 1.0})
    assert Record.from_metadata(record.to_metadata()) == record


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "csv", "shp"])
def test_a_pixel_result_labels_each_image_with_its_own_boxes(suffix, tmp_path, blobs):
    own = {"a.png": BOXES[:1], "more/a.png": BOXES[1:], "more/b.png": BOXES[2:]}
    for name, boxes in own.items():
        write_image(tmp_path / "in" / name, scene(boxes))
    geodet.detect(tmp_path / "in", result := tmp_path / f"r.{suffix}", model=blobs, gsd_cm=10)
    scenes = load_dataset(tmp_path / "in", result).scenes
    found = {each.source.name: sorted(map(tuple, each.boxes.bounds.tolist())) for each in scenes}
    assert found == own


def test_shapes_in_pixels_that_name_no_image_are_refused_for_a_folder(tmp_path):
    for name in "ab":
        write_image(tmp_path / f"{name}.png")
    with pytest.raises(InputError, match="does not say which image"):
        load_dataset(tmp_path, shapely.box(20, -50, 60, -30))


@pytest.fixture
def flown(tmp_path, blobs):
    """Three photos that each show two cars, and their result."""
    fly(tmp_path / "in", car_park([(0, 10), (5, -10)]), [Shot(east, yaw=90) for east in (-8, 0, 8)])
    geodet.detect(tmp_path / "in", tmp_path / "cars.gpkg", model=blobs)
    return tmp_path / "in", tmp_path / "cars.gpkg"


def test_a_photo_result_labels_every_photo_at_its_cameras_scale(flown, blobs):
    photos, result = flown
    sightings = geopandas.read_file(result, layer="cars_sightings")
    scenes = load_dataset(photos, result).scenes
    assert len(scenes) == 3
    for each in scenes:
        assert_boxes(sightings[sightings.source == each.source.name], each.boxes.bounds)
        assert each.scale.basis == "camera"
        assert each.gsd_cm == pytest.approx((10.8, 10.8), abs=0.05)
    assert geodet.evaluate(photos, labels=result, model=blobs).map50 == 1


def test_edits_to_a_photo_results_objects_reach_their_sightings(flown):
    photos, result = flown
    edited = geopandas.read_file(result, layer="cars")[:1].assign(**{"class": "van"})
    edited.to_file(result, layer="cars")
    dataset = load_dataset(photos, f"{result}:cars")
    assert (dataset.classes, [len(each.labels) for each in dataset.scenes]) == (["van"], [1, 1, 1])


def test_a_photo_result_without_its_sightings_is_no_labels(flown, tmp_path, blobs):
    geodet.detect(flown[0], tmp_path / "cars.geojson", model=blobs)
    with pytest.raises(InputError, match="Use a GeoPackage"):
        load_dataset(flown[0], tmp_path / "cars.geojson")


def test_rows_with_no_place_are_not_objects_in_any_format(ortho, tmp_path, blobs):
    write_image(ortho.with_name("plain.png"))
    for suffix in ("geojson", "csv", "fgb"):
        path = tmp_path / f"out.{suffix}"
        geodet.detect([ortho, ortho.with_name("plain.png")], path, model=blobs, gsd_cm=10)
        result = geodet.read_result(path)
        assert len(result.objects) == 3
        assert sorted(np.array(result.unlocated[PIXELS]).tolist()) == list(map(list, BOXES))
