import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import geopandas
import pandas
import pyogrio
import pytest
import rasterio.shutil
import shapely

import geodet
from geodet.errors import OutputError
from geodet.models.card import ClassInfo
from geodet.vector import geopackage
from tests.helpers import PIXELS, UTM, assert_boxes, blob_model, scene, write_image, write_raster

FORMATS = ["gpkg", "geojson", "fgb", "shp", "csv"]
CUSTOM = "+proj=tmerc +lon_0={} +x_0=500000 +ellps=WGS84"


def read(path, **options):
    if path.suffix == ".csv":
        return pandas.read_csv(path)
    return geopandas.read_file(path, **{"layer": 0, **options})


@pytest.fixture
def project(tmp_path):
    """A GeoPackage with a layer of the user's own, in a version that Debian's validator knows."""
    path = tmp_path / "project.gpkg"
    plots = geopandas.GeoDataFrame({"owner": ["me"]}, geometry=[shapely.box(0, 0, 1, 1)])
    plots.set_crs(CUSTOM.format(9)).to_file(path, layer="plots", VERSION="1.2")
    return path


def assert_whole(project):
    assert read(project, layer="plots").owner.tolist() == ["me"]
    with closing(sqlite3.connect(project)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_holds_the_same_result(suffix, ortho, tmp_path, blobs):
    found = geodet.detect(ortho, path := tmp_path / f"out.{suffix}", model=blobs)
    saved = read(path)
    assert_boxes(saved)
    if suffix == "csv":
        saved = geopandas.GeoSeries.from_xy(saved.lon, saved.lat, crs=4326)
    assert saved.to_crs(UTM).union_all().centroid.distance(found.union_all().centroid) < 0.01
    with pytest.raises(OutputError, match="overwrite"):
        geodet.detect(ortho, path, model=blobs)
    assert blobs.runner().chips == 1
    geodet.detect(ortho, path, model=blobs, overwrite=True, classes="pool")
    assert read(path).empty
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "shp", "csv"])
def test_nothing_found_is_an_empty_layer_with_all_its_fields(suffix, tmp_path, blobs):
    empty = write_raster(tmp_path / "a.tif", scene([]))
    geodet.detect(empty, path := tmp_path / f"out.{suffix}", model=blobs)
    assert {"class", "confidence", "source", *PIXELS, "width_m"} <= set(read(path))


def test_geojson_is_rfc_7946_even_from_a_custom_crs(tmp_path, blobs):
    source = write_raster(tmp_path / "a.tif", crs=CUSTOM.format(15))
    geodet.detect(source, path := tmp_path / "out.geojson", model=blobs)
    document = json.loads(path.read_text())
    lon, lat = document["features"][0]["geometry"]["coordinates"][0][0]
    assert "crs" not in document
    assert (round(lon), round(lat)) == (15, 60) and round(lat, 6) != lat == round(lat, 8)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_plain_image_is_never_put_on_the_map(suffix, tmp_path, blobs):
    path = tmp_path / f"out.{suffix}"
    geodet.detect(write_image(tmp_path / "a.png"), path, model=blobs, gsd_cm=10)
    assert_boxes(saved := read(path))
    assert "lon" not in saved
    assert suffix == "csv" or saved.crs is None or saved.geometry.isna().all()


def test_users_text_is_no_formula_in_csv(tmp_path):
    model = blob_model(classes=[ClassInfo("=1+1"), ClassInfo("b")])
    geodet.detect(write_raster(tmp_path / "@a.tif"), path := tmp_path / "out.csv", model=model)
    assert read(path).loc[0, ["class", "source"]].tolist() == ["'=1+1", "'@a.tif"]


@pytest.mark.parametrize("layer", ["cars", 'it\'s "mine"; --'])
def test_a_layer_joins_the_users_own_and_is_replaced_alone(layer, project, tmp_path, blobs):
    source = write_raster(tmp_path / "a.tif", crs=CUSTOM.format(15))
    found = geodet.detect(source, project, layer=layer, model=blobs, classes="pool")
    found = geodet.detect(source, project, layer=layer, model=blobs, overwrite=True)
    assert_whole(project)
    assert_boxes(saved := read(project, layer=layer, bbox=tuple(found.total_bounds)))
    assert saved.crs == found.crs != read(project, layer="plots").crs
    metadata = pyogrio.read_info(project, layer)["layer_metadata"]
    assert "ground" in metadata.pop("geodet_search")
    assert metadata == {
        "model": "blobs",
        "threshold": "0.5",
        "geodet_classes": '["car", "pool"]',
        "geodet_version": geodet.__version__,
    }

    validator = ["/usr/bin/python3", "-m", "osgeo_utils.samples.validate_gpkg", project]
    if os.path.exists(validator[0]):  # noqa: PTH110
        result = subprocess.run(validator, capture_output=True, text=True, check=False)
        assert result.returncode == 0 or "No module named" in result.stderr, result.stderr


@pytest.mark.parametrize("version", ["1.2", "1.3", "1.4"])
def test_a_new_layer_has_the_index_triggers_of_the_files_version(version, ortho, tmp_path, blobs):
    path = tmp_path / "100% #1?" / "a.gpkg"
    path.parent.mkdir()
    geodet.detect(ortho, model=blobs).to_file(own := tmp_path / "own.gpkg", VERSION=version)
    geodet.detect(ortho, own.rename(path), model=blobs, layer="new")
    query = "SELECT substr(name, 11) FROM sqlite_master WHERE type = 'trigger' AND name GLOB ?"
    with closing(sqlite3.connect(path)) as database:
        theirs, ours = (set(database.execute(query, [f"rtree_{n}_*"])) for n in ("own", "new"))
    assert ours == theirs and (("geom_update5",) in ours) == (version == "1.4")


def test_a_locked_geopackage_is_refused(project, ortho, blobs, monkeypatch):
    monkeypatch.setattr(geopackage, "_CHECK_WAIT_S", 0.05)
    with closing(sqlite3.connect(project, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with pytest.raises(OutputError, match="locked"):
            geodet.detect(ortho, project, model=blobs, overwrite=True)
    assert_whole(project)


def test_a_geopackage_open_in_wal_mode_is_updated(project, ortho, blobs):
    with closing(sqlite3.connect(project, isolation_level=None)) as holder:
        holder.execute("PRAGMA journal_mode = WAL")
        holder.execute("CREATE TABLE notes AS SELECT 'only in the log so far' AS note")
        geodet.detect(ortho, project, model=blobs)
        assert holder.execute("SELECT count(*) FROM project, notes").fetchone() == (3,)
    assert_whole(project)


WRITER = """
import os, resource, signal, sys
import geopandas, numpy, shapely
from geodet.vector import geopackage, writing
path, fate = sys.argv[1:]
x = numpy.arange(30_000.0)
boxes = shapely.box(x, 0, x + 1, 1)
frame = geopandas.GeoDataFrame({"class": "car", "x": x}, geometry=boxes, crs=3857)
if fate == "full disk":
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
else:
    copy = geopackage.copy_layer
    geopackage.copy_layer = lambda *both: (copy(*both), os.kill(os.getpid(), int(fate)))
writing.Target.of(path, overwrite=True).write(frame)
"""


def write_until(path, fate):
    command = [sys.executable, "-c", WRITER, path, str(fate)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_run_killed_while_it_writes_leaves_the_old_result(name, project, ortho, blobs):
    geodet.detect(ortho, project, model=blobs)
    number = getattr(signal, name).value
    assert write_until(project, number).returncode == -number
    assert_whole(project)
    assert_boxes(read(project, layer="project"))


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_full_disk_leaves_the_old_result(suffix, ortho, tmp_path, blobs):
    geodet.detect(ortho, path := tmp_path / f"out.{suffix}", model=blobs)
    assert "OutputError: Cannot write" in write_until(path, "full disk").stderr
    assert_boxes(read(path))
    assert not list(tmp_path.glob(".*"))


def test_an_input_is_never_the_output(ortho, tmp_path, blobs):
    rasterio.shutil.copy(ortho, raster := tmp_path / "a.gpkg", "GPKG")
    with pytest.raises(OutputError, match="also an input"):
        geodet.detect(raster, raster, model=blobs, overwrite=True)
    with pytest.raises(OutputError, match="not a vector layer"):
        geodet.detect(ortho, raster, model=blobs, overwrite=True)
    with pytest.raises(OutputError, match="also an input"):
        geodet.detect(image := write_image(tmp_path / "a.png"), preview=image, overwrite=True)


def test_a_file_that_is_no_geopackage_is_left_alone(ortho, tmp_path, blobs):
    (path := tmp_path / "a.gpkg").write_text("my notes " * 50)
    with pytest.raises(OutputError, match="unchanged"):
        geodet.detect(ortho, path, model=blobs, overwrite=True)
    assert path.read_text() == "my notes " * 50
