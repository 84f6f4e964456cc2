"""Oblique photos are searched as they would look from straight above."""

from dataclasses import replace

import cv2
import geopandas
import numpy as np
import pytest
import shapely

import geodet
from geodet.imagery.view import View, read_all
from geodet.labels.loading import load_dataset
from geodet.labels.splitting import with_splits
from geodet.photos.lens import Lens
from geodet.scanning.scale import search_view
from geodet.sources.source import Source
from geodet.training.design import design_card
from geodet.training.presets import PRESETS
from tests.helpers import PIXELS, blob_model
from tests.photos.car_park import car_park, errors_m
from tests.photos.simulator import Shot, fly, focal_px

SIZE = (1600, 1200)
CARS = np.array([(east, north) for north in (-30, 0, 30) for east in (-20, 0, 20)])
LINE = [Shot(east, -50, 50, pitch=-50) for east in (-8, 0, 8)]


def assert_true_sizes(cars):
    for sizes in (cars[["breadth_m", "length_m"]], cars[["width_m", "height_m"]]):
        assert np.allclose(sizes, (1.6, 4), atol=0.45)


def footprints(output):
    return geopandas.read_file(output, layer=f"{output.stem}_footprints").to_crs(car_park().crs)


@pytest.mark.parametrize(
    ("north", "pitch", "roll"),
    [(-45, -65, 0), (-55, -45, 0), (-55, -50, 8), (-55, -50, 90), (-55, -50, 180)],
)
def test_near_and_far_objects_have_their_true_place_and_size(north, pitch, roll, tmp_path, blobs):
    shot = Shot(0, north, 60, pitch=pitch, roll=roll)
    fly(tmp_path, car_park(CARS), [shot], size=SIZE)
    cars = geodet.detect(tmp_path, model=blobs)
    assert errors_m(cars, CARS).max() < 0.3
    assert_true_sizes(cars)
    middles = cars[PIXELS].to_numpy().reshape(-1, 2, 2).mean(axis=1)
    landings = shot.landings(car_park(), middles, SIZE, focal_px(SIZE))
    assert np.allclose(landings, car_park().centres(cars), atol=0.3)


def test_rotated_boxes_have_their_true_compass_angle(tmp_path, turned_blobs):
    fly(tmp_path, car_park(CARS), [Shot(-40, -45, 60, yaw=40, pitch=-45)], size=SIZE)
    cars = geodet.detect(tmp_path, model=turned_blobs)
    assert errors_m(cars, CARS).max() < 0.3
    assert np.allclose(cars[["breadth_m", "length_m"]], (1.6, 4), atol=0.45)
    assert np.abs((cars.angle_deg + 90) % 180 - 90).max() < 4


@pytest.mark.parametrize("gsd_cm", [None, 6])
def test_a_wrong_pitch_is_mended_and_the_photos_searched_again(gsd_cm, tmp_path, blobs):
    fly(tmp_path, car_park(CARS), LINE, [replace(shot, pitch=-90) for shot in LINE], SIZE)
    cars = geodet.detect(tmp_path, model=blobs, gsd_cm=gsd_cm)
    assert len(cars) == len(CARS)
    assert_true_sizes(cars)


def test_ground_too_coarse_is_neither_searched_nor_in_the_footprint(tmp_path):
    # A pixel is 20 cm long at a depth of 105 m, which is 55 m north of the origin.
    model = blob_model(coarsest_gsd_cm=10)
    fly(tmp_path, car_park([*CARS, (0, 54), (10, 65)]), LINE[1:2], size=SIZE)
    cars = geodet.detect(tmp_path, output := tmp_path / "cars.gpkg", model=model)
    assert footprints(output).total_bounds[3] == pytest.approx(54.2, abs=0.5)
    assert errors_m(cars, [*CARS, (0, 54)]).max() < 0.3
    assert_true_sizes(cars)


def test_a_photo_is_no_witness_for_ground_that_was_too_coarse_to_search(tmp_path):
    model, cars = blob_model(gsd_cm=7, coarsest_gsd_cm=7), [*CARS[:6], (0, 35)]
    fly(tmp_path, car_park(cars), [*LINE, replace(LINE[1], north=-30)], size=SIZE)
    found = geodet.detect(tmp_path, model=model)
    assert errors_m(found, cars).max() < 1
    assert found.sightings.min() == 1 and not found.misses.any()


def test_the_search_stops_short_of_the_horizon(tmp_path, blobs):
    fly(tmp_path, car_park(CARS), [Shot(0, -60, 20, pitch=-20)], size=SIZE)
    cars = geodet.detect(tmp_path, output := tmp_path / "cars.gpkg", model=blobs)
    assert errors_m(cars, CARS[:6]).max() < 0.5
    reach = shapely.hausdorff_distance(footprints(output).geometry[0], shapely.Point(0, -60))
    assert reach == pytest.approx(20 / np.tan(np.radians(15)), abs=0.5)


@pytest.mark.parametrize(("pitch", "gsd_cm"), [(-90, 10), (-75, 10), (-45, None), (60, 10)])
def test_what_is_searched_as_shot(pitch, gsd_cm, tmp_path):
    (path,) = fly(tmp_path, car_park(), [Shot()], [Shot(pitch=pitch)])
    with Source(str(path), path.name).open() as imagery:
        assert type(search_view(imagery, blob_model(gsd_cm=gsd_cm).card, imagery.scale)) is View


def test_fine_texture_does_not_alias(tmp_path):
    ground = car_park([])
    ground.picture[:] = np.where(np.arange(2000) % 3, 20, 240)[:, None]
    (path,) = fly(tmp_path, ground, [Shot(0, -60, 40, pitch=-45)], size=SIZE)
    with Source(str(path), path.name).open() as imagery:
        view = search_view(imagery, blob_model(gsd_cm=50, coarsest_gsd_cm=50).card, imagery.scale)
        rgba = read_all(view, view.extent)
    valid = cv2.erode(rgba[..., 3], np.ones((5, 5))) > 0
    assert rgba[valid, 1].std() < 25


def test_a_lens_maps_rays_back_to_pixels_and_never_folds_others_into_the_frame():
    lens = Lens((4000, 3000), (2900, 2900), (2010, 1490), (-0.26, 0.11, 0.001, 0, -0.03))
    pixels = np.random.default_rng(0).uniform(0, lens.size, (100, 2))
    assert np.allclose(lens.pixels(3 * lens.rays(pixels)), pixels, atol=0.1)
    outside = lens.pixels(np.array([(x, 0, z) for x in np.arange(1, 4, 0.1) for z in (1, -1)]))
    assert (outside[:, 0] > 4000).all()


def test_labelled_oblique_photos_are_scored_as_searched_and_learnt_in_pixels(tmp_path, blobs):
    fly(tmp_path / "photos", car_park(CARS), LINE, size=SIZE)
    geodet.detect(tmp_path / "photos", labels := tmp_path / "cars.gpkg", model=blobs)
    assert geodet.evaluate(tmp_path / "photos", labels=labels, model=blobs).map > 0.95
    card, _ = design_card(
        "own", with_splits(load_dataset(tmp_path / "photos", labels)), PRESETS["fast"]
    )
    assert card.gsd_cm is None
