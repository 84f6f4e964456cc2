"""The Python interface takes objects as well as paths, and its errors travel."""

import inspect
import pickle

import geopandas
import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT

import geodet
from geodet import errors
from geodet.detection.api import PartialResultError
from tests.helpers import BOXES, UTM, assert_boxes, on_ground, scene

LAST = scene().transpose(1, 2, 0)
WEST = on_ground((0, 0, 200, 200))


@pytest.mark.parametrize(
    "image",
    [
        scene(),
        LAST,
        LAST[..., 1],
        LAST / 255,
        LAST.astype(int),
        Image.fromarray(LAST),
        Image.fromarray(LAST).convert("RGBA"),
        Image.fromarray(LAST).quantize(),
    ],
)
def test_arrays_and_pil_images(image, tmp_path, blobs):
    found = geodet.detect(image, model=blobs, gsd_cm=10, preview=tmp_path / "p.png")
    assert_boxes(found)
    assert found.crs is None


def test_masked_and_transparent_pixels_are_no_imagery(blobs):
    hidden = np.broadcast_to(np.arange(300) > 200, scene().shape)
    for image in (np.ma.array(scene(), mask=hidden), np.dstack([LAST, 255 * ~hidden[0]])):
        assert_boxes(geodet.detect(image.astype(np.uint8), model=blobs, gsd_cm=10), BOXES[:2])


def test_open_datasets_give_what_their_file_does_and_stay_open(ortho, blobs):
    expected = geodet.detect(ortho, model=blobs)
    with (
        rasterio.open(ortho) as plain,
        rasterio.open(ortho, "r+") as editable,
        WarpedVRT(plain) as warped,
        MemoryFile(ortho.read_bytes()) as file,
        file.open() as in_memory,
    ):
        for dataset in (plain, editable, warped, in_memory):
            found = geodet.detect(dataset, model=blobs, chip_size=64)
            assert found.union_all().equals(expected.union_all()) and found.crs == UTM
            assert not dataset.closed
    with pytest.raises(geodet.GeodetError, match="closed"):
        geodet.detect(plain)


def test_a_list_may_mix_paths_and_objects(ortho, blobs):
    found = geodet.detect([ortho, LAST, LAST], model=blobs, gsd_cm=10)
    assert len(found) == 3
    assert set(geodet.read_result(found).unlocated.source) == {"image 2", "image 3"}


@pytest.mark.parametrize(
    "source", [None, 7, np.zeros(5), np.zeros((40, 50, 60)), np.array([["a"]])]
)
def test_what_is_no_image_is_refused(source, blobs):
    with pytest.raises(geodet.GeodetError, match=r"A source is|not an image"):
        geodet.detect(source, model=blobs)


@pytest.mark.parametrize(
    "area",
    [
        WEST,
        geopandas.GeoSeries([WEST], index=["west"], crs=UTM).to_crs(4326),
        geopandas.GeoDataFrame({"shape": [WEST]}, geometry="shape", crs=UTM),
    ],
)
def test_shapes_serve_as_aoi_and_zones(area, ortho, blobs):
    assert_boxes(geodet.detect(ortho, model=blobs, aoi=area), BOXES[:2])
    table = geodet.count(geodet.detect(ortho, model=blobs), area, classes="car")
    assert table["count"].tolist() == [2]


def test_objects_serve_as_data_labels_and_predictions(ortho, blobs):
    found = geodet.detect(ortho, model=blobs)
    assert geodet.evaluate(ortho, labels=found, aoi=WEST, model=blobs).classes["car"]["labels"] == 2
    assert geodet.evaluate(ortho, labels=found, predictions=found).map == 1
    in_pixels = geodet.detect(LAST, model=blobs, gsd_cm=10)
    assert geodet.evaluate(LAST, labels=in_pixels, model=blobs, gsd_cm=10).map == 1
    unnamed = found.assign(**{"class": "object"})
    assert geodet.evaluate(ortho, labels=found.geometry, predictions=unnamed).map == 1


@pytest.mark.parametrize("name", ["count", "detect", "evaluate", "load_model", "train"])
def test_a_misspelt_option_is_a_geodet_error(name):
    function = getattr(geodet, name)
    option = list(inspect.signature(function).parameters)[-1]
    with pytest.raises(geodet.GeodetError, match=f"Did you mean '{option}'"):
        function(**{f"{option}s": 1})


def test_every_error_survives_pickling(ortho, blobs):
    ortho.with_name("bad.tif").touch()
    with pytest.raises(PartialResultError) as caught:
        geodet.detect(ortho.parent, model=blobs)
    kinds = (errors.GeodetError, errors.UsageError, errors.InputError, errors.ModelError)
    plain = [kind("Pass $gsd_cm.", "gsd_cm") for kind in (*kinds, errors.OutputError)]
    for error in (*plain, errors.SourcesError(plain), caught.value):
        again = pickle.loads(pickle.dumps(error))
        assert (type(again), repr(again), again.option) == (type(error), repr(error), error.option)
    assert_boxes(again.detections)


def test_dir_lists_the_api():
    assert {"detect", "count", "train", "evaluate", "load_model", "GeodetError"} <= set(dir(geodet))
    assert all(getattr(geodet, name) for name in dir(geodet))
