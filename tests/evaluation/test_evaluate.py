import json

import geopandas
import pytest

import geodet
from geodet.errors import InputError, OutputError
from tests.helpers import BOXES, GRID, UTM, on_ground, scene, write_labels, write_raster

UNSEEN = (100, 20, 130, 40)


@pytest.fixture
def labelled(tmp_path, ortho):
    """Two of the three blobs, and a car that is not there."""
    return {
        "data": ortho,
        "labels": write_labels(tmp_path / "cars.gpkg", [*BOXES[:2], UNSEEN]),
        "aoi": write_labels(tmp_path / "plot.gpkg", [(0, 0, 300, 200)]),
    }


def test_a_model_gives_figures_and_a_layer_of_outcomes(tmp_path, labelled, blobs):
    result = geodet.evaluate(**labelled, model=blobs, output=tmp_path / "outcomes.gpkg").to_dict()
    assert {"map50", "map", "classes"} <= set(result)
    figures = result["classes"]["car"]
    assert [figures[key] for key in ("precision", "recall", "count_error")] == [2 / 3, 2 / 3, 0]
    outcomes = geopandas.read_file(tmp_path / "outcomes.gpkg")["outcome"]
    assert outcomes.value_counts().to_dict() == {"hit": 2, "miss": 1, "false alarm": 1}


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb", ".shp", ".csv"])
def test_saved_predictions_score_like_the_model(tmp_path, labelled, blobs, suffix):
    saved = tmp_path / f"found{suffix}"
    geodet.detect(labelled["data"], saved, model=blobs)
    figures = geodet.evaluate(**labelled, predictions=saved).classes["car"]
    assert (figures["precision"], figures["recall"]) == (2 / 3, 2 / 3)


def test_coco_results_go_by_the_ids_of_the_labels(tmp_path, ortho):
    note = {"image_id": 5, "category_id": 3, "bbox": [20, 30, 40, 20]}
    document = {
        "images": [{"id": 5, "file_name": ortho.name}],
        "categories": [{"id": 3, "name": "car"}],
        "annotations": [note],
    }
    (tmp_path / "labels.json").write_text(json.dumps(document))
    (tmp_path / "results.json").write_text(json.dumps([note | {"score": 0.7}]))
    assert geodet.evaluate(tmp_path / "labels.json", predictions=tmp_path / "results.json").map == 1


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path, ortho, blobs):
    name = r"<script>$\oops$"
    labels = write_labels(tmp_path / "l.gpkg", BOXES, name)
    found = geodet.detect(ortho, model=blobs).assign(**{"class": name})[:2]
    found.to_file(tmp_path / "found.gpkg")
    report = tmp_path / "report.html"
    geodet.evaluate(ortho, labels=labels, predictions=tmp_path / "found.gpkg", report=report)
    page = report.read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert 0 < page.count('src="data:') == page.count("src=")


def test_a_model_of_other_classes_is_refused(tmp_path, ortho, blobs):
    labels = write_labels(tmp_path / "l.gpkg", BOXES, "oak")
    with pytest.raises(InputError, match="finds car, pool, but the labels are oak"):
        geodet.evaluate(ortho, labels=labels, model=blobs)


def test_predictions_are_scored_by_their_shapes_as_edited(tmp_path, ortho, blobs):
    found = geodet.detect(ortho, model=blobs).sort_values("col_min", ignore_index=True)
    found.loc[2, "geometry"] = on_ground(UNSEEN)
    found.to_file(tmp_path / "edited.gpkg")
    labels = write_labels(tmp_path / "l.gpkg", [*BOXES[:2], UNSEEN])
    assert geodet.evaluate(ortho, labels=labels, predictions=tmp_path / "edited.gpkg").map == 1


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".csv"])
def test_predictions_hold_on_another_grid_of_the_same_name(tmp_path, blobs, suffix):
    may = write_raster(tmp_path / "may/ortho.tif")
    grid = GRID @ GRID.translation(-40, -25) @ GRID.scale(0.5)
    june = write_raster(tmp_path / "june/ortho.tif", scene([], 700, 500), transform=grid)
    geodet.detect(may, saved := tmp_path / f"may{suffix}", model=blobs)
    labels = write_labels(tmp_path / "l.gpkg", BOXES)
    assert geodet.evaluate(june, labels=labels, predictions=saved).map == 1


@pytest.mark.parametrize("option", ["output", "report"])
def test_no_output_replaces_labels_that_a_recipe_names(tmp_path, ortho, blobs, option):
    before = (labels := write_labels(tmp_path / "labels.geojson", BOXES)).read_bytes()
    (recipe := tmp_path / "list.toml").write_text(
        "[[source]]\npath = 'ortho.tif'\nlabels = 'labels.geojson'"
    )
    with pytest.raises(OutputError, match="also an input"):
        geodet.evaluate(recipe, model=blobs, overwrite=True, **{option: labels})
    assert labels.read_bytes() == before


def test_bands_and_crs_are_those_that_detect_would_use(tmp_path, blobs):
    path = write_raster(tmp_path / "a.tif", scene(colour=(40, 230, 230)), crs=None)
    data = {"labels": write_labels(tmp_path / "l.gpkg", BOXES), "model": blobs}
    with pytest.raises(InputError, match="source_crs"):
        geodet.evaluate(path, **data)
    assert geodet.evaluate(path, **data, source_crs=UTM).map50 == 0
    assert geodet.evaluate(path, **data, source_crs=UTM, bands="3,2,1").map50 == 1
