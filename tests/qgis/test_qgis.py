"""Real headless QGIS. It starts once and does every job, and each test reads one report."""

import configparser
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from PIL import Image

import geodet
from geodet.models.card import ClassInfo
from geodet.vector.writing import Target
from tests.helpers import BOXES, ROOT, UTM, blob_model, scene, write_raster

QGIS_PYTHON = os.environ.get("QGIS_PYTHON", "/usr/bin/python3")
PLUGIN = ROOT / "qgis_plugin" / "geodet_qgis"
ODD_CLASS = '<car> & "van\'s"'
# What QGIS's launchers set. They would break or mislead the geodet program.
QGIS_VARIABLES = ["PYTHONPATH", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH"]

# The real command line, with the blob detector as the model "blobs", and a slow twin of it.
PROGRAM = f"""#!{sys.executable}
import json, os, sys, time
from pathlib import Path
Path(__file__).with_name("environment.json").write_text(json.dumps(list(os.environ)))
sys.path.insert(0, {str(ROOT)!r})
from geodet import cli
from geodet.detection import api
from tests import helpers
real, run = api.model_for, helpers.BlobRunner.__call__
api.model_for = lambda name, classes: helpers.blob_model() if name else real(name, classes)
if "--model=slow" in sys.argv:
    helpers.BlobRunner.__call__ = lambda *given: (time.sleep(0.3), run(*given))[1]
cli.main()
"""


def jobs_in(folder):
    ortho = write_raster(folder / "-my ortho's.tif")
    found = geodet.detect(ortho, model=blob_model(classes=[ClassInfo(ODD_CLASS)]))
    context = {"footprints": found.drop(columns="class")}
    Target.of(folder / "one.gpkg").write(found, context, classes=[ODD_CLASS])
    plots = geopandas.GeoSeries([shapely.box(0, 0, 1, 1)], crs=UTM)
    plots.to_file(folder / "project.gpkg", layer="plots", VERSION="1.2")
    (program := folder / "my geodet").write_text(PROGRAM)
    program.chmod(0o755)
    large = write_raster(folder / "large.tif", scene(BOXES, 6000, 1500), tiled=True)
    in_degrees = geopandas.GeoSeries([shapely.box(500_000, 6_649_980, 500_020, 6_650_000)], crs=UTM)
    west, south, east, north = in_degrees.to_crs(4326).total_bounds

    def detect(program=program, cancel=False, assigned_crs=None, **given):
        parameters = {"INPUT": ortho, "MODEL": "blobs", "OUTPUT": "TEMPORARY_OUTPUT", **given}
        return {
            "parameters": parameters,
            "program": program,
            "cancel": cancel,
            "assigned_crs": assigned_crs,
        }

    def render(layer, picture):
        return {"layer": folder / layer, "raster": ortho, "picture": folder / picture, "zoom": 2}

    return {
        "render": render("one.gpkg", "map.png"),
        "footprints": render("one.gpkg|layername=one_footprints", "footprints.png"),
        "plain": detect(),
        "options": detect(
            CLASSES="car",
            THRESHOLD=0.75,
            EXTENT=f"{west},{east},{south},{north} [EPSG:4326]",
            OUTPUT=folder / "project.gpkg",
            INPUT=write_raster(folder / "no_crs.tif", crs=None),
            assigned_crs=UTM,
        ),
        "cancel": detect(INPUT=large, MODEL="slow", OUTPUT=folder / "cancelled.gpkg", cancel=True),
        "fault": detect(CLASSES="boat"),
        "missing": detect(program=""),
    }


def run_in_qgis(folder, jobs):
    """With the plugin installed from its zip."""
    archive = folder / "plugin.zip"
    subprocess.run([sys.executable, "-m", "zipfile", "-c", archive, PLUGIN], check=True)
    shutil.unpack_archive(archive, folder / "plugins")
    (folder / "jobs.json").write_text(json.dumps(jobs, default=str))
    environment = {
        **os.environ,
        **dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "TMPDIR"], str(folder)),
        "PATH": os.defpath,
        "QT_QPA_PLATFORM": "offscreen",
        "PYTHONPATH": str(folder / "plugins"),
        "PROJ_LIB": "/usr/share/proj",
        "GDAL_DATA": "/usr/share/gdal",
    }
    script = Path(__file__).with_name("in_qgis.py")
    command = [QGIS_PYTHON, script, folder / "plugins", folder / "jobs.json"]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=200)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("qgis")


@pytest.fixture(scope="module")
def reports(folder):
    probe = [QGIS_PYTHON, "-I", "-c", "from qgis import PyQt"]
    if not shutil.which(QGIS_PYTHON) or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs QGIS, in the Python that QGIS_PYTHON names")
    return run_in_qgis(folder, jobs_in(folder))


def test_a_geopackage_opens_as_outlines_with_a_legend_even_for_one_class(reports, folder):
    assert reports["render"]["renderer"] == "categorizedSymbol"
    assert reports["render"]["legend"] == [ODD_CLASS]
    pixels = np.asarray(Image.open(folder / "map.png").convert("RGB"), int)
    for left, top, right, bottom in np.multiply(BOXES, 2):
        middle = (top + bottom) // 2
        red, green, blue = pixels[middle, left]
        assert min(red, green) > 170 and blue < 50
        assert (pixels[top + 4 : bottom - 4, left + 4 : right - 4] == 230).all()


def test_footprints_do_not_hide_the_imagery(reports, folder):
    assert reports["footprints"]["renderer"] == "singleSymbol"
    pixels = np.asarray(Image.open(folder / "footprints.png").convert("RGB"))
    left, top, right, bottom = np.multiply(BOXES[0], 2)
    assert (pixels[top + 4 : bottom - 4, left + 4 : right - 4] == 230).all()
    assert (pixels[top + 9, left - 1] > 100).all()  # a white line on the dark ground


def test_the_algorithm_adds_the_styled_layer(reports):
    (layer,) = reports["plain"]["layers"]
    assert layer["boxes"] == [list(box) for box in BOXES]
    assert (layer["crs"], layer["legend"]) == (UTM, ["car", "pool"])
    assert "car: 3, pool: 0" in reports["plain"]["log"] and "%|" not in reports["plain"]["log"]


def test_the_options_reach_geodet_and_the_users_layers_stay(reports, folder):
    (layer,) = reports["options"]["layers"]
    assert layer["boxes"] == [list(box) for box in BOXES[:2]]
    assert (layer["crs"], layer["legend"]) == (UTM, ["car"])
    assert len(geopandas.read_file(folder / "project.gpkg", layer="plots")) == 1
    notes = pyogrio.read_info(folder / "project.gpkg", "project")
    assert notes["layer_metadata"]["threshold"] == "0.75"


def test_progress_shows_and_cancel_leaves_nothing(reports, folder):
    assert 0 < max(reports["cancel"]["progress"]) < 100
    assert not reports["cancel"]["layers"] and "Traceback" not in reports["cancel"]["log"]
    assert not list(folder.glob("cancelled*")) and not list(folder.glob(".geodet*"))


def test_geodet_runs_without_the_variables_of_qgis(reports, folder):
    names = json.loads((folder / "environment.json").read_text())
    assert "PATH" in names and not set(QGIS_VARIABLES) & set(names)


@pytest.mark.parametrize(
    ("job", "words"), [("fault", "has no class 'boat'"), ("missing", "Cannot find the program")]
)
def test_a_fault_is_one_message(job, words, reports):
    assert words in reports[job]["log"] and "Traceback" not in reports[job]["log"]
    assert not reports[job]["layers"]


def test_the_plugin_has_the_version_of_geodet():
    (metadata := configparser.ConfigParser()).read(PLUGIN / "metadata.txt")
    assert metadata["general"]["version"] == geodet.__version__
