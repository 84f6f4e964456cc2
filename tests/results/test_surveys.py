"""Each piece of ground is counted from one survey."""

import os
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import shapely
from rasterio.transform import Affine

import geodet
from tests.helpers import GRID, UTM, scene, write_raster
from tests.photos.car_park import CARS, PIXEL_M, SIDE_PX, car_park
from tests.photos.simulator import as_tagged, fly, lawnmower

BAYS = [(x, y, x + 18, y + 42) for x in range(15, 1170, 26) for y in range(20, 350, 70)]


def parked(seed, share=0.7):
    random = np.random.default_rng(seed)
    return [bay for bay in BAYS if random.random() < share]


def write_survey(path, cars, columns=(0, 1200), offset_m=(0, 0), **profile):
    left, right = columns
    grid = Affine.translation(*offset_m) @ GRID @ GRID.translation(left, 0)
    pixels = scene(cars, 1200, 400)[:, :, left:right]
    return write_raster(path, pixels, transform=grid, **profile)


@pytest.mark.parametrize("offset_m", [(1.5, 0), (-2.6, 0.4), (3, -4), (-4.5, 2)])
@pytest.mark.parametrize("spans", [((0, 1200), (0, 1200)), ((0, 700), (500, 1200))])
def test_two_orthomosaics_that_lie_metres_apart(offset_m, spans, tmp_path, blobs, caplog):
    cars = parked(0)
    write_survey(tmp_path / "2024-05-01.tif", cars, spans[0], offset_m)
    write_survey(tmp_path / "2024-06-01.tif", cars, spans[1])
    found = geodet.detect(tmp_path, model=blobs)
    assert len(found) == len(cars)
    assert found.length_m.min() == found.length_m.max() and found.breadth_m.min() == 1.8
    assert "counted from 2024-06-01.tif, and not again from 2024-05-01.tif" in caplog.text


@pytest.mark.parametrize("told_by", ["name", "tag", "file"])
def test_the_later_survey_counts_where_cars_have_moved(told_by, tmp_path, blobs):
    for seed, (name, day) in enumerate(
        [("a", "2023-05-01"), ("b", "2024-06-01"), ("c", "2022-01-09")]
    ):
        tags = {"TIFFTAG_DATETIME": f"{day.replace('-', ':')} 10:00:00"} if told_by == "tag" else {}
        path = tmp_path / (f"{name}_{day}.tif" if told_by == "name" else f"{name}.tif")
        write_survey(
            path, parked(seed), edit=lambda dataset, tags=tags: dataset.update_tags(**tags)
        )
        if told_by == "file":
            os.utime(path, (int(np.datetime64(day, "s").astype(int)),) * 2)
    found = geodet.detect(tmp_path, model=blobs)
    assert len(found) == len(parked(1)) and found.source.str.startswith("b").all()


def test_a_survey_in_tiles_covers_the_older_one_across_its_seams(tmp_path, blobs):
    write_survey(tmp_path / "2023-01-01.tif", BAYS)
    for left in range(0, 1200, 100):
        write_survey(tmp_path / f"2024-01-01/{left}.tif", parked(0), (left, left + 100))
    assert len(geodet.detect(tmp_path, model=blobs)) == len(parked(0))


def test_an_orthomosaic_comes_before_its_tiles(tmp_path, blobs):
    for left in range(0, 1200, 300):
        write_survey(tmp_path / f"a_tiles/{left}.tif", parked(0), (left, left + 300))
    write_survey(tmp_path / "whole.tif", parked(0))
    found = geodet.detect(tmp_path, model=blobs)
    assert found.source.tolist() == ["whole.tif"] * len(parked(0))


def test_tiles_of_one_survey_overlap_without_remark(tmp_path, blobs, caplog):
    for left in (0, 550):
        write_survey(tmp_path / f"{left}.tif", parked(0), (left, left + 650))
    assert len(geodet.detect(tmp_path, model=blobs)) == len(parked(0))
    assert not caplog.messages


def test_an_area_of_interest_cuts_both_surveys_in_one_place(tmp_path, blobs):
    write_survey(tmp_path / "2023-01-01.tif", parked(0), offset_m=(-3, 0))
    later = write_survey(tmp_path / "2024-01-01.tif", parked(0))
    aoi = shapely.box(500_000, 6_649_900, 500_061, 6_650_010)
    alone, both = (geodet.detect(each, model=blobs, aoi=aoi) for each in (later, tmp_path))
    assert len(both) == len(alone) < len(parked(0))


def test_the_same_flight_on_two_days(tmp_path, blobs):
    for day in (0, 1):
        shots = lawnmower(3, 4, side_m=30, forward_m=22, seed=day)
        shots = [replace(shot, taken=shot.taken + timedelta(days=day)) for shot in shots]
        tagged = [replace(shot, east=shot.east + 3 * day) for shot in as_tagged(shots, seed=day)]
        fly(tmp_path / f"day_{day}", car_park(), shots, tagged)
    found = geodet.detect(tmp_path, model=blobs)
    assert len(found) == len(CARS) and found.source.str.startswith("day_1").all()


@pytest.mark.parametrize("right_px", [SIDE_PX, 1010])
def test_an_orthomosaic_comes_before_photos(right_px, tmp_path, blobs):
    ground, shots = car_park(), lawnmower(3, 4, side_m=30, forward_m=22)
    fly(tmp_path / "in", ground, shots, as_tagged(shots))
    half = SIDE_PX * PIXEL_M / 2
    grid = Affine(PIXEL_M, 0, 1.8 - half, 0, -PIXEL_M, half + 1)
    pixels = ground.picture.transpose(2, 0, 1)[:, :, :right_px]
    write_raster(tmp_path / "in/ortho.tif", pixels, crs=ground.crs, transform=grid)
    found = geodet.detect(tmp_path / "in", output := tmp_path / "cars.gpkg", model=blobs, crs=UTM)
    assert len(found) == len(CARS)
    assert (found.source == "ortho.tif").sum() == (CARS[:, 0] + 1 < right_px * PIXEL_M - half).sum()
    sightings = geodet.read_result(output).companions["sightings"]
    assert set(sightings.object_id.dropna()) <= set(found.object_id)
