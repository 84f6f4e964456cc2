"""A recipe's `classes` must not turn objects into hard negatives by a slip."""

import geopandas
import pytest

from geodet.errors import InputError
from geodet.labels.loading import load_dataset
from tests.helpers import BOXES, UTM, on_ground, write_labels


@pytest.fixture
def load(tmp_path, ortho):
    write_labels(tmp_path / "good.gpkg", BOXES)
    shapes = list(map(on_ground, BOXES))
    mixed = geopandas.GeoDataFrame({"class": ["sedan", "van", "shed"]}, geometry=shapes, crs=UTM)
    mixed.to_file(tmp_path / "mixed.gpkg")

    def with_classes(classes):
        source = "[[source]]\npath = 'ortho.tif'\nlabels = '{}.gpkg'\n"
        text = source.format("good") + source.format("mixed") + f"classes = {classes}"
        (tmp_path / "list.toml").write_text(text)
        return load_dataset(tmp_path / "list.toml")

    return with_classes


@pytest.mark.parametrize(
    "classes",
    ["{sedna = 'car', van = 'car'}", "['sedan', 'vans']", "{saloon = 'car'}", "{minibus = 'van'}"],
)
def test_a_misspelt_key_is_refused(load, classes):
    with pytest.raises(InputError, match="They have: sedan, van, shed"):
        load(classes)


def test_a_key_that_resembles_nothing_is_a_problem(load):
    (problem,) = load("{sedan = 'car', pickup = 'car'}").problems
    assert "'pickup'" in problem.what


def test_a_source_may_label_a_class_that_it_does_not_show(load):
    dataset = load("['Sedan', 'swimming pool']")
    assert not dataset.problems
    assert dataset.scenes[1].labelled == {"Sedan", "swimming pool"}
