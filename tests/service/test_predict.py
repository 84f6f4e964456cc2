import io
import json
import mimetypes
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
import rasterio.shutil

import geodet
from geodet.boxes import Boxes
from geodet.scanning.scanner import Scanner
from geodet.service.app import create_app
from geodet.service.limits import Limits
from tests.helpers import (
    BOXES,
    GRID,
    UTM,
    BlobRunner,
    scene,
    turned_scene,
    write_image,
    write_raster,
)


@pytest.fixture
def app(blobs, scratch):
    with Scanner(blobs, workers=1) as scanner:
        yield create_app(scanner, Limits(megabytes=1, megapixels=4, waiting=0))
    assert not list(scratch.iterdir())


def predict(app, path, name=None, headers=None, **fields):
    image = (io.BytesIO(path.read_bytes()), name or path.name)
    return app.test_client().post("/predict", data={"image": image, **fields}, headers=headers)


def boxes(response):
    return sorted(tuple(found["bbox"]) for found in response.json["detections"])


def assert_refused(response, status, words):
    assert (response.status_code, list(response.json)) == (status, ["error"])
    assert words in response.json["error"]
    assert "geodet-" not in response.json["error"]  # the server's own name for the upload


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg", "webp"])
def test_each_format_is_searched(suffix, app, tmp_path):
    response = predict(app, write_image(tmp_path / f"a.{suffix}"), gsd_cm="10", threshold="")
    assert boxes(response) == BOXES
    assert response.json["detections"][0].keys() == {"class", "confidence", "bbox", "corners"}
    assert not response.json["georeferenced"]


def test_a_rotated_box_comes_with_its_corners(turned_blobs, tmp_path):
    van = Boxes.from_centres([(150, 100)], [(50, 20)], 0.5)
    with Scanner(turned_blobs, workers=1) as scanner:
        app = create_app(scanner, Limits())
        response = predict(app, write_raster(tmp_path / "a.tif", turned_scene(van)))
    (found,) = response.json["detections"]
    np.testing.assert_allclose(sorted(found["corners"]), sorted(van.corners[0].tolist()), atol=1.5)
    np.testing.assert_allclose(found["bbox"], van.bounds[0], atol=1.5)


def test_classes_and_threshold_filter(app, tmp_path):
    pixels = scene()
    pixels[0, 30:50, 20:60] = 0
    pixels[1, 100:140, 150:170] = 160
    path = write_raster(tmp_path / "a.tif", pixels)
    assert boxes(predict(app, path, classes="Pool")) == BOXES[:1]
    assert boxes(predict(app, path, classes="pool, car", threshold="0.7")) == BOXES[::2]
    assert boxes(predict(app, path, classes=["pool", "car"])) == BOXES


def test_geojson_is_the_file_that_detect_writes(app, ortho, tmp_path, blobs):
    geodet.detect(ortho, path := tmp_path / "detections.geojson", model=blobs)
    by_header = predict(app, ortho, headers={"Accept": "application/geo+json"})
    assert by_header.mimetype == "application/geo+json"
    assert by_header.json == predict(app, ortho, format="geojson").json
    assert by_header.json == json.loads(path.read_text())
    plain = write_image(tmp_path / "a.png")
    assert_refused(predict(app, plain, format="geojson", gsd_cm="10"), 422, "not georeferenced")


def test_a_file_name_is_only_a_label(app, ortho):
    response = predict(app, ortho, name="../../=a.tif", format="csv")
    assert set(pandas.read_csv(io.BytesIO(response.data)).source) == {"'=a.tif"}
    assert response.headers["Content-Disposition"] == "attachment; filename=detections.csv"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"gsd_cm": "ten"}, "gsd_cm must be a number"),
        ({"gsd_cm": "nan"}, "gsd_cm must be from"),
        ({"threshold": "2"}, "threshold must be from"),
        ({"classes": "boat"}, "car, pool"),
        ({"format": "shp"}, "geojson"),
        ({"gsd": "10"}, "'gsd' is not a field"),
        ({"source_crs": "+init=grids/mine:1"}, "source_crs takes a code"),
        ({"source_crs": "EPSG:1"}, "is not a CRS"),
        ({"image": "only a name"}, "multipart field image"),
    ],
)
def test_senseless_fields_get_400(fields, words, app, ortho):
    assert_refused(response := predict(app, ortho, **fields), 400, words)
    assert "--" not in response.json["error"]


def test_unusable_images_get_415_or_422(app, ortho, tmp_path):
    (text := tmp_path / "notes.jpg").write_text("no picture")
    assert_refused(predict(app, text), 415, "notes.jpg is not a TIFF")
    text.write_text("")
    assert_refused(predict(app, text), 415, "notes.jpg is not a TIFF")
    assert_refused(predict(app, ortho, gsd_cm="900"), 422, "ortho.tif is too coarse")
    no_crs = write_raster(tmp_path / "a.tif", crs=None)
    assert_refused(predict(app, no_crs), 422, "Pass source_crs")
    assert predict(app, no_crs, source_crs=UTM).json["georeferenced"]


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
@pytest.mark.parametrize("share", [0.04, 0.7])
def test_a_truncated_image_gets_422(suffix, share, app, tmp_path):
    noise = np.random.default_rng(0).integers(0, 99, (3, 200, 300), np.uint8)
    whole = (path := write_image(tmp_path / f"a.{suffix}", noise)).read_bytes()
    path.write_bytes(whole[: int(len(whole) * share)])
    assert_refused(predict(app, path, gsd_cm="10"), 422, f"a.{suffix} is damaged")


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ({"width": 90_000, "height": 90_000}, "limit of 4 megapixels"),
        ({"count": 17}, "17 bands"),
        ({"count": 3, "blockxsize": 16_000, "blockysize": 16_000}, "blocks past the limit"),
    ],
)
def test_a_small_file_that_unpacks_to_too_much_gets_413(profile, words, app, tmp_path):
    tiles = {"tiled": True, "blockxsize": 2048, "blockysize": 2048, "sparse_ok": True}
    small = {"width": 64, "height": 64, "count": 1, "dtype": "uint8", "transform": GRID}
    rasterio.open(path := tmp_path / "a.tif", "w", **{**small, **tiles, **profile}).close()
    assert_refused(predict(app, path), 413, words)


def test_too_many_bytes_get_413(app, tmp_path):
    assert_refused(predict(app, write_raster(tmp_path / "a.tif", scene([], 900, 900))), 413, "1 MB")


def test_an_upload_cannot_draw_on_another_file(app, ortho, tmp_path):
    rasterio.shutil.copy(ortho, virtual := tmp_path / "virtual.tif", "VRT")
    assert_refused(predict(app, virtual), 415, "not a TIFF")

    def refer(dataset):
        dataset.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(ortho))

    referring = write_raster(tmp_path / "a.tif", scene([], 600, 400), edit=refer)
    with rasterio.open(referring) as dataset:
        assert dataset.overviews(1) == [2]  # GDAL does follow it
    assert_refused(predict(app, referring, gsd_cm="5"), 422, "refers to another file")


def test_a_full_queue_gets_503_while_health_still_answers(app, ortho, monkeypatch):
    started, release, run = threading.Event(), threading.Event(), BlobRunner.__call__

    def held(*arguments):
        started.set()
        assert release.wait(20)
        return run(*arguments)

    monkeypatch.setattr(BlobRunner, "__call__", held)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(predict, app, ortho)
        assert started.wait(20)
        second, health = predict(app, ortho), app.test_client().get("/health")
        release.set()
    assert_refused(second, 503, "Too many")
    assert second.headers["Retry-After"] == "1" and health.json["status"] == "ok"
    assert boxes(first.result()) == boxes(predict(app, ortho)) == BOXES


def test_no_room_for_the_upload_gets_503(app, ortho, scratch):
    shutil.rmtree(scratch)
    response = predict(app, ortho)
    scratch.mkdir()
    assert_refused(response, 503, "cannot store")


def test_the_other_routes(app):
    client = app.test_client()
    model = client.get("/model").json
    assert [info["name"] for info in model["classes"]] == ["car", "pool"]
    assert model["limits"] == {"megabytes": 1, "megapixels": 4, "waiting": 0}
    assert_refused(client.get("/nothing"), 404, "not found")
    assert_refused(wrong_method := client.get("/predict"), 405, "not allowed")
    assert "POST" in wrong_method.headers["Allow"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "LOCALHOST:9000"}, 200),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
        ({"Host": "site.example:8000", "Origin": "http://site.example:8000"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Host": "127.0.0.1.site.example"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_loopbacks_names_and_its_own_page_are_answered(headers, status, app):
    response = app.test_client().get("/model", headers=headers)
    assert response.status_code == status and ("error" in response.json) == (status == 403)


def test_the_pages_files_keep_their_types_whatever_the_registry_says(app, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_: ("text/plain", None))
    paths = {"/": "html", "/static/page.js": "javascript", "/static/page.css": "css"}
    for path, kind in paths.items():
        with app.test_client().get(path) as response:
            assert response.mimetype == f"text/{kind}"
