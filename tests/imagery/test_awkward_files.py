"""Files and surroundings that must not end a run, hang it or spoil its result."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import geopandas
import pytest
import rasterio.env
from PIL import Image

import geodet
from geodet.errors import GeodetError
from tests.helpers import GRID, ROOT, TINY_MODEL, assert_boxes, run_cli, write_image, write_raster


@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("limit", [1000, 50_000])
def test_pillows_pixel_limit_does_not_apply_and_is_kept(limit, tmp_path, blobs, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    write_image(tmp_path / "a.jpg")
    assert_boxes(geodet.detect(tmp_path, model=blobs, gsd_cm=10), tolerance=1)
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_named_pipe_gets_one_message_and_no_hang(ortho):
    for name in ("pipe.tif", "pipe.onnx"):
        os.mkfifo(ortho.with_name(name))
    for given in (["pipe.tif"], ["."], [ortho, "--model", "pipe.onnx"]):
        result = run_cli(
            "detect", *given, "-o", "a.csv", "--overwrite", cwd=ortho.parent, timeout=60
        )
        assert result.returncode == 1 and result.stderr.count("is a pipe or device") == 1


@pytest.mark.parametrize("name", ["a.tif", "a.onnx", "a.geodet"])
def test_a_file_that_may_not_be_read_is_not_called_damaged(name, ortho, blobs, monkeypatch):
    locked, real_open = Path(shutil.copy(ortho, ortho.with_name(name))), Path.open

    def refuse(path, *arguments, **options):  # the superuser is not held to permissions
        if path == locked:
            raise PermissionError(13, "Permission denied")
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", refuse)
    source, model = (locked, blobs) if name == "a.tif" else (ortho, locked)
    with pytest.raises(GeodetError, match=f"{name} cannot be read: Permission denied"):
        geodet.detect(source, model=model)


FROM_PYTHON = """
import sys, pyogrio, pyproj, rasterio, geodet
from tests.helpers import blob_model
geodet.detect(sys.argv[1], sys.argv[2], model=blob_model(), workers=3)
"""


@pytest.mark.parametrize("variable", ["PROJ_LIB", "PROJ_DATA"])
def test_another_programs_proj_database_does_no_harm(variable, tmp_path, blobs):
    if not rasterio.env.PROJDataFinder().search_wheel():
        pytest.skip("this rasterio has no database of its own")
    with closing(sqlite3.connect(tmp_path / "proj.db")) as database:
        database.execute("CREATE TABLE metadata (key, value)")
    for index in range(3):  # each is opened by a thread of its own
        place = GRID @ GRID.translation(1000 * index, 0)
        write_raster(tmp_path / f"in/{index}.tif", crs="EPSG:3857", transform=place)
    expected = geodet.detect(tmp_path / "in", model=blobs).to_crs(4326).total_bounds
    options = {"env": {**os.environ, variable: str(tmp_path)}, "cwd": ROOT}

    script = [sys.executable, "-c", FROM_PYTHON, tmp_path / "in", tmp_path / "a.geojson"]
    subprocess.run(script, check=True, **options)
    command = ["detect", tmp_path / "in", "-o", tmp_path / "b.fgb", "--model", TINY_MODEL]
    assert run_cli(*command, **options).stderr == ""
    for name in ("a.geojson", "b.fgb"):
        found = geopandas.read_file(tmp_path / name).to_crs(4326)
        assert found.total_bounds == pytest.approx(expected, abs=1e-4)
