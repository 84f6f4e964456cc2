import json
import os

import geopandas
import pandas
import pytest

from tests.helpers import BOXES, TINY_MODEL, run_cli, write_labels

TRACE_IMPORTS = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}


def imported(done):
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_no_heavy_library():
    done = run_cli("--help", env=TRACE_IMPORTS)
    assert "typer" in imported(done)
    assert not imported(done) & {"numpy", "rasterio", "pyogrio", "onnxruntime", "torch"}


def test_detect_on_the_cpu_writes_a_layer_without_torch(tmp_path, ortho):
    output = tmp_path / "cars.gpkg"
    done = run_cli("detect", ortho, "-o", output, "--model", TINY_MODEL, env=TRACE_IMPORTS)
    assert (done.returncode, done.stdout) == (0, f"car: 3 -> {output}\n")
    assert len(geopandas.read_file(output, layer="cars")) == 3
    assert "onnxruntime" in imported(done)
    assert "torch" not in imported(done)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["absent.tif", "-o", "a.gpkg"], 1, "absent.tif does not exist"),
        (["ortho.tif", "-o", "a.docx"], 2, ".gpkg"),
        (["ortho.tif", "-o", "a.gpkg", "--threshold", "50"], 2, "--threshold"),
        (["ortho.tif", "-o", "a.gpkg", "--classes", "giraffe"], 2, "giraffe"),
    ],
)
def test_a_fault_is_one_line_and_leaves_nothing(tmp_path, ortho, arguments, status, cause):
    done = run_cli("detect", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert cause in done.stderr
    assert list(tmp_path.iterdir()) == [ortho]


def test_info_and_models_describe_without_detecting(ortho):
    assert "10" in run_cli("info", ortho).stdout
    assert "Credits" in run_cli("models", "cars").stdout
    assert json.loads(run_cli("models", "--json").stdout)[0]["name"] == "cars"


def test_labels_and_evaluate_read_one_layer(tmp_path, ortho):
    data = [ortho, "--labels", write_labels(tmp_path / "l.gpkg", BOXES)]
    table, sheet = tmp_path / "table.csv", tmp_path / "sheet.png"
    assert run_cli("labels", *data, "--csv", table, "--preview", sheet).returncode == 0
    assert pandas.read_csv(table).query("`class` == 'car'")["objects"].sum() == 3
    assert sheet.stat().st_size
    scores = json.loads(run_cli("evaluate", *data, "--model", TINY_MODEL, "--json").stdout)
    assert scores["map50"] == scores["classes"]["car"]["ap50"] == 1
