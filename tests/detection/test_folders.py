import json
import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import rasterio.shutil
from geopandas.testing import assert_geodataframe_equal

import geodet
from geodet.detection.api import PartialResultError, detect_batch
from geodet.detection.destination import Destination
from geodet.detection.options import SearchOptions
from geodet.sources.finding import find_sources
from geodet.sources.source import ReadOptions
from tests.detection.faulty import FaultyModel, interrupt
from tests.helpers import GRID, blob_model, run_cli, scene, write_image, write_raster
from tests.photos.car_park import car_park
from tests.photos.simulator import Shot, fly


@pytest.fixture
def card(tmp_path):
    """Six inputs of one chip each: two rasters, and then four photos."""
    for index in range(2):
        grid = GRID @ GRID.translation(0, 999 * index)
        write_raster(tmp_path / "card" / f"{index}.tif", transform=grid)
    shots = [Shot(east) for east in range(0, 32, 8)]
    fly(tmp_path / "card", car_park([(10, 5), (13, 5)]), shots, size=(640, 480))
    return tmp_path / "card"


@pytest.fixture
def interrupted(card):
    """The output of a run that was stopped with four of the six done."""
    output = card.with_name("cars.gpkg")
    with pytest.raises(KeyboardInterrupt):
        geodet.detect(card, output, model=FaultyModel(partial(interrupt, 4)), workers=1)
    assert not output.exists()
    return output


def test_an_interrupted_run_resumes_and_leaves_no_journal(card, interrupted, blobs):
    resumed = geodet.detect(card, interrupted, model=blobs, workers=2)
    assert blobs.runner().chips == 2
    assert_geodataframe_equal(resumed, geodet.detect(card, model=blobs))
    assert sorted(path.name for path in card.parent.iterdir()) == ["card", "cars.gpkg"]


@pytest.mark.parametrize(
    "change",
    [{"threshold": 0.6}, {"gsd_cm": 11}, {"nms_iou": 0.2}, {"model": blob_model(name="new")}],
)
def test_another_model_or_option_starts_afresh(change, card, interrupted, blobs):
    options = {"model": blobs, **change}
    geodet.detect(card, interrupted, **options)
    assert options["model"].runner().chips == 6


def test_a_changed_file_is_searched_again(card, interrupted, blobs):
    write_raster(card / "0.tif", scene([]))
    assert "0.tif" not in set(geodet.detect(card, interrupted, model=blobs).source)
    assert blobs.runner().chips == 3


def test_a_half_written_entry_is_searched_again(card, interrupted, blobs):
    entry = next(card.parent.glob(".geodet-journal-*/*"))
    entry.write_bytes(entry.read_bytes()[:-30])
    assert len(geodet.detect(card, interrupted, model=blobs)) == 8
    assert blobs.runner().chips == 3


def test_one_raster_keeps_no_journal_and_imports_nothing_for_photos(ortho):
    with pytest.raises(KeyboardInterrupt):
        geodet.detect(ortho, ortho.with_name("a.gpkg"), model=FaultyModel(partial(interrupt, 0)))
    assert list(ortho.parent.iterdir()) == [ortho]
    script = "import sys, geodet; geodet.detect(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, ortho], text=True).split()
    assert not {"geodet.photos", "scipy.spatial", "distributed"} & set(modules)


def test_what_else_a_card_holds_is_skipped_with_a_reason(tmp_path):
    reasons = {
        "100/DJI_0001.JPG": None,
        "100/DJI_0001.DNG": "raw",
        "100/DJI_0002.MP4": "video",
        "101/DJI_0001.jpg": None,
        "M30/DJI_20240601120000_0001_W.JPG": None,
        "M30/DJI_20240601120001_0001_Z.JPG": "zoom",
        "M30/DJI_20240601120000_0001_T.JPG": "thermal",
        "M30/DJI_20240601120009_0002_Z.JPG": None,
        "M3M/DJI_20240601120000_0001_MS_NIR.TIF": "multispectral",
        "odm/dtm.tif": "elevation",
        "odm/plot_T.tif": None,
    }
    for name in [*reasons, "100/._DJI_0001.JPG", "100/notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = {
        getattr(each, "source", each).name: getattr(each, "reason", None)
        for each in find_sources(tmp_path, ReadOptions())
    }
    assert found.keys() == reasons.keys()
    for name, word in reasons.items():
        assert word in found[name] if word else found[name] is None, name


def test_the_command_names_a_bad_file_does_the_rest_and_exits_1(card):
    whole = (card / "DJI_0000.JPG").read_bytes()
    (card / "DJI_0000.JPG").write_bytes(whole[: len(whole) // 2])
    shutil.copy(card / "DJI_0001.JPG", card / "DJI_0001_T.JPG")
    done = run_cli("detect", card, "-o", card.with_name("a.gpkg"), "--json", "--threshold", 1)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "DJI_0000.JPG is damaged or incomplete" in done.stderr
    statuses = [each["status"] for each in json.loads(done.stdout)["sources"]]
    assert statuses[2:5] == ["failed", "nothing found", "skipped"]
    assert card.with_name("a.gpkg").exists()


def test_the_summary_keeps_the_outcomes_apart(card, blobs):
    write_raster(card / "0.tif", scene([]))
    write_image(card / "plain.png")
    fly(card / "no_height", car_park([(0, 0)]), [Shot()], leave_out=["Altitude"])
    (card / "bad.jpg").touch()
    (card / "clip.mov").touch()
    found = find_sources(card, ReadOptions(gsd_cm=12))
    batch = detect_batch(found, SearchOptions(), blobs, Destination())
    sources = {each["source"]: each for each in batch.summary()["sources"]}
    assert {name: each["status"] for name, each in sources.items() if name[0] != "D"} == {
        "0.tif": "nothing found",
        "1.tif": "located",
        "bad.jpg": "failed",
        "clip.mov": "skipped",
        "no_height/DJI_0000.JPG": "not located",
        "plain.png": "not located",
    }
    assert sources["no_height/DJI_0000.JPG"]["reason"].option == "height_m"
    assert (batch.result.counts["car"], len(batch.result.unlocated)) == (5, 4)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf8_fails_alone(ortho, blobs):
    shutil.copy(ortho, ortho.with_name("caf\udce9.tif"))
    with pytest.raises(PartialResultError, match="Rename the file") as caught:
        geodet.detect(ortho.parent, model=blobs)
    assert len(caught.value.detections) == 3


HEIGHTS = np.random.default_rng(0).normal(300, 5, (1, 200, 300)).astype(np.float32)
PROJECTS = {
    "OpenDroneMap": {
        "odm_orthophoto/odm_orthophoto.tif": "whole",
        "odm_orthophoto/odm_orthophoto.original.tif": "whole",
        "odm_dem/dsm.original.tif": "heights",
        "opensfm/undistorted/images/DJI_0001.JPG.tif": "plain",
        "odm_texturing/odm_textured_model_material0000_map_Kd.png": "plain",
        "orthophoto_tiles/19/283989/152461.png": "plain",
    },
    "Pix4D": {
        "3_dsm_ortho/2_mosaic/site_transparent_mosaic_group1.tif": "whole",
        "3_dsm_ortho/2_mosaic/tiles/site_transparent_mosaic_group1_1_1.tif": "tile",
        "3_dsm_ortho/1_dsm/tiles/site_dsm_1_1.tif": "heights",
        "3_dsm_ortho/extras/dtm/site_dtm.tif": "heights",
        "1_initial/images/undistorted_images/DJI_0001.jpg": "plain",
    },
    "DJI Terra": {
        "map/result.tif": "whole",
        "map/gsddsm.tif": "heights",
        "map/dsm_colour_ramp.tif": "whole",
        "map/surface.tif": "heights",
        "map/20/567978/304922.png": "plain",
    },
}


@pytest.mark.parametrize("program", PROJECTS)
def test_a_project_folder_is_counted_from_its_orthomosaic(program, tmp_path, blobs):
    pixels = {"whole": scene(), "tile": scene()[..., :160], "heights": HEIGHTS}
    for name, kind in PROJECTS[program].items():
        if kind == "plain":
            write_image(tmp_path / name)
        else:
            write_raster(tmp_path / name, pixels[kind])
    found = geodet.detect(tmp_path, model=blobs)
    assert found.source.tolist() == [next(iter(PROJECTS[program]))] * 3
    assert geodet.read_result(found).unlocated.empty


def test_imagery_that_only_looks_like_a_by_product_is_searched(tmp_path, blobs):
    names = ["auf_dem_feld.tif", "dsm_survey_ortho.tif", "12/24/1001.tif"]
    for index, name in enumerate(names):
        write_raster(tmp_path / "a" / name, transform=GRID @ GRID.translation(0, 999 * index))
    assert set(geodet.detect(tmp_path / "a", model=blobs).source) == set(names)
    write_raster(tmp_path / "b/grey.tif", scene()[1:2].astype(np.float32) / 255)
    assert len(geodet.detect(tmp_path / "b", model=blobs)) == 3


@pytest.mark.parametrize(("name", "driver"), [("a.img", "HFA"), ("a.gpkg", "GPKG")])
def test_other_raster_formats_in_a_folder_are_searched(name, driver, ortho, tmp_path, blobs):
    (folder := tmp_path / "in").mkdir()
    rasterio.shutil.copy(ortho, folder / name, driver)
    for _ in range(2):  # the second run finds the first's result there too
        assert len(geodet.detect(folder, folder / "cars.gpkg", model=blobs, overwrite=True)) == 3
    (folder / "other.ecw").write_bytes(b"ECW")
    with pytest.raises(PartialResultError, match=r"other\.ecw is not an image in a supported"):
        geodet.detect(folder, model=blobs)


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_linked_folders_are_searched_once_and_a_broken_link_fails(tmp_path, blobs):
    write_raster(tmp_path / "disk/a.tif")
    write_raster(tmp_path / "neighbour.tif", transform=GRID @ GRID.translation(0, 999))
    (job := tmp_path / "job").mkdir()
    for name, target in {"east": "../disk", "twin": "../disk", "loop": ".", "up": ".."}.items():
        (job / name).symlink_to(target)
    assert geodet.detect(job, model=blobs).source.tolist() == ["east/a.tif"] * 3
    (job / "west").symlink_to("../unplugged")
    with pytest.raises(PartialResultError, match="west does not exist"):
        geodet.detect(job, model=blobs)


def test_a_folder_that_cannot_be_read_fails_by_name(ortho, blobs, monkeypatch):
    write_raster(locked := ortho.parent / "locked/a.tif")

    def scandir(path, real=os.scandir):
        if str(path) == str(locked.parent):  # permissions do not bind root, which CI may be
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(PartialResultError, match="locked cannot be read: Permission denied"):
        geodet.detect(ortho.parent, model=blobs)
    for refuse in (geodet.detect, geodet.evaluate):
        with pytest.raises(geodet.GeodetError, match="locked cannot be read"):
            refuse(locked.parent, model=blobs)


def test_a_console_that_lacks_the_letters_of_a_name_still_gets_the_summary(ortho):
    output, ascii_only = ortho.with_name("parkoviště.gpkg"), {"PYTHONIOENCODING": "ascii"}
    done = run_cli("detect", ortho, "-o", output, env=os.environ | ascii_only)
    assert (done.returncode, done.stderr) == (0, "") and "parkovi" in done.stdout
