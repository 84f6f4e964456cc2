"""The pictures outrank the tags."""

from dataclasses import replace
from datetime import datetime, timedelta

import cv2
import geopandas
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import geodet
from geodet.errors import GeodetError
from geodet.photos.alignment import align
from geodet.photos.reading import read_photo
from geodet.progress import no_progress
from tests.helpers import blob_model
from tests.photos.car_park import CARS, car_park, errors_m, summary
from tests.photos.simulator import NOON, Shot, as_tagged, fly, lawnmower

SHOTS = lawnmower(3, 4, side_m=30, forward_m=22)
TAGGED = as_tagged(SHOTS, gps_m=1, wrong_yaws=0)


def changed(rows, change, shots=TAGGED):
    return [change(shot) if row in rows else shot for row, shot in enumerate(shots)]


def moved(metres):
    return lambda shot: replace(
        shot, east=shot.east + 0.6 * metres, north=shot.north + 0.8 * metres
    )


def crop(path, box):
    with Image.open(path) as image:
        image.crop(box).save(path, exif=image.info["exif"], xmp=image.info["xmp"], quality=92)


@pytest.mark.parametrize(
    ("rows", "metres"), [([5], 40), ([5], 86), ([0], 100), ([5], 3e3), ([5], 5e4), ([5, 6, 7], 200)]
)
def test_a_photo_with_a_wrong_position_is_placed_by_its_picture(rows, metres, tmp_path, blobs):
    fly(tmp_path, car_park(), SHOTS, changed(rows, moved(metres)))
    assert errors_m(geodet.detect(tmp_path, tmp_path / "a.gpkg", model=blobs)).max() < 1.5
    footprints = geopandas.read_file(tmp_path / "a.gpkg", layer="a_footprints")
    assert footprints.shift_m[rows].tolist() == pytest.approx([metres] * len(rows), abs=5)


@pytest.mark.parametrize("metres", [100, 5e4])
def test_a_wrong_position_that_no_match_can_mend_is_left_unplaced(metres, tmp_path, blobs, caplog):
    cars = [(-4, -20), (5, 15)]
    fly(tmp_path, car_park(cars, mottled=False), SHOTS, changed([5], moved(metres)))
    found = geodet.detect(tmp_path, model=blobs)
    assert errors_m(found, cars).max() < 2
    assert "Not located in DJI_0005.JPG: its GPS position is far off" in caplog.text


@pytest.mark.parametrize(
    ("rows", "true", "tagged"),
    [(range(12), -90, 0), (range(12), -90, -45), (range(12), -60, -90), ([5], -90, -20)],
)
def test_a_pitch_that_the_matches_contradict(rows, true, tagged, tmp_path, blobs):
    shots = changed(rows, lambda shot: replace(shot, pitch=true), SHOTS)
    fly(tmp_path, car_park(), shots, changed(rows, lambda shot: replace(shot, pitch=tagged)))
    assert errors_m(geodet.detect(tmp_path, model=blobs)).max() < 2


@pytest.mark.parametrize("down", [-90, 90])
def test_makers_who_count_camera_pitch_from_the_horizon(down, tmp_path, blobs):
    def xmp_of(shot):
        return {"Camera:Yaw": shot.yaw, "Camera:Pitch": down, "Camera:AboveGroundAltitude": 60}

    fly(tmp_path, car_park(), SHOTS, TAGGED, xmp_of=xmp_of)
    assert errors_m(geodet.detect(tmp_path, model=blobs)).max() < 1.5


@pytest.mark.parametrize(("pitch", "middle"), [(-90, 0), (-65, -24)])
def test_gimbal_angles_that_are_all_zero(pitch, middle, tmp_path, blobs):
    shots = [Shot(middle + east, yaw=90, pitch=pitch) for east in (-12, 0, 12)]
    cars = CARS[25:75:2]  # far enough apart to tell which is which at the error allowed
    fly(tmp_path, car_park(cars), shots, [replace(shot, yaw=0, pitch=0) for shot in shots])
    assert errors_m(geodet.detect(tmp_path, model=blobs), cars).max() < 2.5


@pytest.mark.parametrize("factor", [0.25, 3])
def test_a_wrong_height_is_mended_and_the_photos_searched_again(factor, tmp_path):
    fly(
        tmp_path, car_park(), SHOTS, [replace(shot, height=factor * shot.height) for shot in TAGGED]
    )
    said = summary(tmp_path, blob_model(coarsest_gsd_cm=40))
    assert said["total"] == len(CARS)
    assert {each["gsd_basis"] for each in said["sources"]} == {"matches"}
    assert [each["gsd_cm"] for each in said["sources"]] == pytest.approx([10.8] * 12, rel=0.05)


def test_photos_that_turn_out_too_coarse_are_refused(tmp_path):
    fly(tmp_path, car_park(), SHOTS, [replace(shot, height=20) for shot in TAGGED])
    with pytest.raises(GeodetError, match="too coarse"):
        geodet.detect(tmp_path, model=blob_model(gsd_cm=4, coarsest_gsd_cm=4))


@pytest.mark.parametrize("rows", [[5], range(12)])
def test_cropped_photos_are_placed_by_their_matches(rows, tmp_path, blobs):
    paths = fly(tmp_path, car_park(), SHOTS, TAGGED)
    for row in rows:
        crop(paths[row], (80, 0, 720, 600))
    found = geodet.detect(tmp_path, model=blobs)
    assert len(found) == len(CARS) and not found.misses.any()
    assert cdist(CARS, car_park().centres(found)).min(axis=1).max() < found.error_m.min()


@pytest.mark.parametrize("tags", [{"pitch": -20}, {"pitch": 0, "yaw": 0}])
def test_scenic_shots_add_nothing_to_the_count(tags, tmp_path, blobs):
    fly(tmp_path, car_park(), SHOTS, TAGGED)
    # Bright windows, in two views from one spot that match each other and nothing else.
    town = car_park([(east, 75) for east in range(-20, 20, 5)])
    town = replace(town, picture=cv2.flip(town.picture, 1))
    views = [Shot(0, 40, 25, yaw, -20, taken=NOON + timedelta(minutes=5)) for yaw in (2, 12)]
    fly(tmp_path / "views", town, views, [replace(view, **tags) for view in views])
    found = geodet.detect(tmp_path, model=blobs)
    assert errors_m(found).max() < 1.5
    assert geodet.read_result(found).unlocated.source.str.startswith("views").sum() >= 8


def surveys(folder, shots):
    paths = fly(folder, car_park([]), shots, size=(64, 48))
    photos = {key: read_photo(str(path), (64, 48)) for key, path in enumerate(paths)}
    flights = [each.flight for each in align(photos, {}, None, no_progress)]
    return [(len(flight), flight.taken and flight.taken.date()) for flight in flights]


def retimed(start, shots):
    return [replace(shot, taken=shot.taken - NOON + start) for shot in shots]


@pytest.mark.parametrize(
    "shots",
    [
        TAGGED[:6] + retimed(datetime(2000, 1, 1), TAGGED[6:]),
        retimed(datetime(2016, 1, 1), TAGGED[:7]) + TAGGED[7:],
        TAGGED[:2] + retimed(datetime(2021, 3, 9), TAGGED[2:]),
        TAGGED[:5] + retimed(datetime(1970, 1, 1), TAGGED[5:6]) + TAGGED[6:],
    ],
    ids=["reset", "set late", "back to the firmware's date", "one photo"],
)
def test_a_clock_reset_does_not_split_a_flight(shots, tmp_path):
    assert surveys(tmp_path, shots) == [(12, NOON.date())]


def test_a_clock_reset_does_not_double_the_count(tmp_path, blobs):
    fly(tmp_path, car_park(), SHOTS, TAGGED[:6] + retimed(datetime(2000, 1, 1), TAGGED[6:]))
    assert errors_m(geodet.detect(tmp_path, model=blobs)).max() < 1.5


@pytest.mark.parametrize("days", [-7, 7])
def test_a_flight_that_is_flown_again_is_another_survey(days, tmp_path):
    then = NOON + timedelta(days)
    again = retimed(then, as_tagged(SHOTS, seed=1))
    assert surveys(tmp_path, TAGGED + again) == sorted([(12, NOON.date()), (12, then.date())])


@pytest.mark.parametrize("plain_from", [0, 800])
def test_plain_ground_is_linked_by_the_pattern_of_its_objects(plain_from, tmp_path, blobs):
    random = np.random.default_rng(1)
    spots = [(east, north) for east in range(-50, 51, 5) for north in range(-40, 41, 8)]
    cars = random.permutation(spots)[:60] + random.uniform(-1, 1, (60, 2))
    ground = car_park(cars)
    ground.picture[:, plain_from:] = car_park(cars, mottled=False).picture[:, plain_from:]
    fly(tmp_path, ground, SHOTS, changed([2, 6], lambda shot: replace(shot, yaw=shot.yaw + 180)))
    assert errors_m(geodet.detect(tmp_path, model=blobs), cars).max() < 1.5


def test_an_unmatched_photo_follows_its_flight_line(tmp_path, blobs):
    """Take-off was 20 m above the water, and the whole line has its yaw reversed."""
    easts, boats = (-60, -45, -30, -15, 30), [(55, 30)]
    shots = [Shot(east, yaw=90, taken=NOON + timedelta(seconds=east / 5)) for east in easts]
    ground = car_park(boats, relief=lambda east, north: 0 * east - 20)
    ground.picture[:, 850:] = car_park(boats, mottled=False).picture[:, 850:]
    fly(tmp_path, ground, shots, [replace(shot, yaw=270) for shot in shots])
    assert errors_m(geodet.detect(tmp_path, model=blobs), boats).max() < 6


def test_a_photo_that_matches_nothing_adds_nothing_to_ground_that_others_show(tmp_path, blobs):
    fly(tmp_path / "a", car_park([(0, 10)]), SHOTS[5:7])
    fly(tmp_path / "b", car_park([(0, 10), (0, -10)], mottled=False), SHOTS[5:6])
    said = summary(tmp_path, blobs)
    assert (said["total"], said["outvoted"]) == (1, 1)
