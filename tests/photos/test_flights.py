import logging
import shutil
from dataclasses import replace
from datetime import timedelta

import geopandas
import numpy as np
import pytest
import shapely
from scipy.spatial.distance import pdist

import geodet
from geodet.photos.flight import Flight
from geodet.photos.links import neighbours
from geodet.photos.reading import read_photo
from geodet.vector.companions import COMPANIONS
from tests.helpers import PIXELS, UTM, real_data, write_raster
from tests.photos.car_park import CARS, car_park, errors_m
from tests.photos.simulator import NOON, Shot, as_tagged, fly, lawnmower

LINE = [Shot(east=east, yaw=90) for east in (-16, -8, 0, 8, 16)]


def test_each_car_once_despite_gps_noise_and_a_reversed_line(flight, tmp_path, blobs, caplog):
    output = tmp_path / "cars.gpkg"
    with caplog.at_level(logging.WARNING):
        cars = geodet.detect(flight, output, model=blobs, preview=tmp_path / "p.png")
    assert errors_m(cars).max() < 1.5
    assert (errors_m(cars).max() < cars.error_m).all() and cars.error_m.max() < 3
    assert cars.crs == UTM and cars.sightings.min() >= 3 and not cars.misses.any()
    assert np.allclose(cars.width_m, 4, atol=0.7) and np.allclose(cars.height_m, 1.8, atol=0.5)
    assert caplog.messages[0].startswith("DJI_0005.JPG and 4 more: the yaw tag is off by")

    names = geopandas.list_layers(output).name.tolist()
    assert names[:3] == ["cars", "cars_footprints", "cars_sightings"]
    footprints, sightings = (geopandas.read_file(output, layer=name) for name in names[1:3])
    assert list(footprints.index[footprints.heading_fix.abs() > 170]) == [5, 6, 7, 8, 9]
    assert footprints.area.to_numpy() == pytest.approx(86.5 * 64.9, rel=0.1)
    assert not sightings.duplicated(["object_id", "source"]).any()
    assert sightings.groupby("object_id").size().tolist() == cars.sightings.tolist()
    assert len(cars.merge(sightings, on=["object_id", "source", *PIXELS])) == len(cars)


@pytest.mark.parametrize(
    "relief",
    [
        lambda east, north: 0.2 * east + 0.1 * north,
        lambda east, north: 8 * np.cos(east / 25) * np.cos(north / 30),
        lambda east, north: 0 * east - 25,
    ],
    ids=["slope", "hill", "take-off above the site"],
)
def test_ground_that_is_not_at_the_stated_level(relief, tmp_path, blobs):
    shots = lawnmower(3, 5, side_m=30, forward_m=20, seed=1)
    fly(tmp_path, car_park(relief=relief), shots, as_tagged(shots, gps_m=1, seed=1))
    assert errors_m(geodet.detect(tmp_path, model=blobs)).max() < 1.5


def test_two_photos_that_are_both_reversed(tmp_path, blobs):
    cars = CARS[np.abs(CARS[:, 0]) < 20]
    fly(tmp_path, car_park(cars), LINE[1::2], [replace(shot, yaw=270) for shot in LINE[1::2]])
    assert errors_m(geodet.detect(tmp_path, model=blobs), cars).max() < 0.5


def test_a_single_line_up_a_slope(tmp_path, blobs):
    shots, cars = lawnmower(1, 8, 0, forward_m=15, seed=1), CARS[np.abs(CARS[:, 1]) < 10]
    ground = car_park(cars, relief=lambda east, north: 0.2 * east)
    fly(tmp_path, ground, shots, as_tagged(shots, seed=1))
    assert errors_m(geodet.detect(tmp_path, model=blobs), cars).max() < 1.5


def test_oblique_photos(tmp_path, blobs):
    shots = [Shot(east, -25, 50, pitch=-60) for east in (-20, -10, 0, 10, 20)]
    cars = CARS[(CARS[:, 1] == 3) & (CARS[:, 0] % 5 == 0)]
    fly(tmp_path, car_park(cars), shots, [replace(shot, pitch=-61) for shot in shots])
    assert errors_m(geodet.detect(tmp_path, model=blobs), cars).max() < 1.5


def test_a_hovering_drone_keeps_its_tagged_heading(tmp_path, blobs):
    shots = [Shot(yaw=yaw) for yaw in (0, 90, 180, 270)]
    cars = CARS[np.hypot(*CARS.T) < 25]
    fly(tmp_path, car_park(cars), shots, as_tagged(shots, gps_m=0.5, wrong_yaws=0))
    assert errors_m(geodet.detect(tmp_path, model=blobs), cars).max() < 1.5


def test_neighbours_give_a_heading_to_photos_with_gps_alone(tmp_path, blobs):
    shots = lawnmower(3, 4, side_m=30, forward_m=22)
    paths = fly(tmp_path, car_park(), shots, as_tagged(shots, gps_m=1), leave_out=["dji"])
    assert errors_m(geodet.detect(tmp_path, model=blobs, height_m=60)).max() < 1.5
    assert geodet.detect(paths[0], model=blobs, height_m=60).crs is None


def test_photos_that_do_not_match_are_merged_within_the_error_of_their_tags(
    tmp_path, blobs, caplog
):
    cars = [(-4, -20), (5, 15)]
    fly(tmp_path, car_park(cars, mottled=False), LINE, as_tagged(LINE, wrong_yaws=0))
    assert errors_m(geodet.detect(tmp_path, model=blobs), cars).max() < 2
    assert "placed by the tags alone" in caplog.text


@pytest.mark.parametrize(("others", "kept"), [(1, True), (4, False)])
def test_a_lone_sighting_is_weighed_against_photos_that_found_nothing(
    others, kept, tmp_path, blobs
):
    fly(tmp_path / "a", car_park([(0, 10), (0, -10)]), LINE[:1])
    fly(tmp_path / "b", car_park([(0, 10)]), LINE[1 : 1 + others])
    cars = geodet.detect(tmp_path, tmp_path / "cars.gpkg", model=blobs)
    expected = [(others + 1, 0), (1, others)][: 1 + kept]
    assert sorted(zip(cars.sightings, cars.misses, strict=True), reverse=True) == expected
    sightings = geopandas.read_file(tmp_path / "cars.gpkg", layer="cars_sightings")
    assert sightings.object_id.isna().sum() == (not kept)


def test_photos_from_hours_later_do_not_outvote_a_car_that_has_left(tmp_path, blobs):
    fly(tmp_path / "a", car_park([(0, 10)]), LINE[:1])
    fly(tmp_path / "b", car_park([]), [replace(s, taken=NOON + timedelta(hours=5)) for s in LINE])
    assert errors_m(geodet.detect(tmp_path, model=blobs), [(0, 10)]) < 0.5


@pytest.mark.parametrize(("start", "gap", "sightings"), [(0, 24, 2), (0, 3, 4), (11.9, 0.2, 4)])
def test_flights_of_one_day_are_merged_and_of_two_the_later_counts(
    start, gap, sightings, tmp_path, blobs
):
    for name, hours in (("a", start), ("b", start + gap)):
        shots = [replace(shot, taken=NOON + timedelta(hours=hours)) for shot in LINE[:2]]
        fly(tmp_path / name, car_park([(0, 10)]), shots)
    cars = geodet.detect(tmp_path, model=blobs)
    assert cars.sightings.tolist() == [sightings]
    assert sightings == 4 or cars.source[0].startswith("b/")


def test_distant_sites_share_one_layer(tmp_path, blobs):
    places = [(15.0, 60.0), (24.0, 52.0)]
    for name, place in zip("ab", places, strict=True):
        fly(tmp_path / name, car_park([(0, 30)], lon_lat=place), LINE[1:3])
    cars = geodet.detect(tmp_path, model=blobs)
    for row, place in enumerate(places):
        centre = car_park(lon_lat=place).centres(cars[row : row + 1])
        assert centre[0] == pytest.approx((0, 30), abs=0.3)


def test_an_aoi_keeps_the_objects_centred_in_it(flight, tmp_path, blobs):
    shutil.copytree(flight, tmp_path / "card")
    fly(tmp_path / "card" / "far", car_park(lon_lat=(15.1, 60)), LINE[:1])
    aoi = geopandas.GeoSeries([shapely.box(-40, 15, 40, 40)], crs=car_park().crs).to_crs(UTM)
    aoi.to_file(tmp_path / "aoi.gpkg")
    output = tmp_path / "cars.gpkg"
    cars = geodet.detect(tmp_path / "card", output, model=blobs, aoi=tmp_path / "aoi.gpkg")
    assert errors_m(cars, CARS[CARS[:, 1] == 27]).max() < 1.5
    assert len(geopandas.read_file(output, layer="cars_footprints")) == 15


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".fgb", ".csv"])
def test_photos_and_rasters_share_one_layer(suffix, tmp_path, blobs):
    fly(tmp_path / "in", car_park([(0, 10)]), LINE[:2])
    write_raster(tmp_path / "in" / "ortho.tif")
    found = geodet.detect(tmp_path / "in", output := tmp_path / f"cars{suffix}", model=blobs)
    assert found.sightings.fillna(0).tolist() == [0, 0, 0, 2] and found.crs == UTM
    assert len(geopandas.read_file(output, layer="cars")) == 4


def test_nothing_found_still_gives_every_field_and_the_footprints(tmp_path, blobs):
    fly(tmp_path, car_park([]), LINE[:2])
    cars = geodet.detect(tmp_path, tmp_path / "cars.gpkg", model=blobs)
    assert cars.empty and {"sightings", "error_m", "width_m"} <= set(cars)
    assert geopandas.read_file(tmp_path / "cars.gpkg", layer="cars_footprints").links.sum() == 2


def test_pairs_grow_with_the_photos_and_join_the_lines(flight):
    photo = read_photo(str(flight / "DJI_0000.JPG"), (800, 600))
    places = [(15 + step * 9e-5, 60 + line * 3e-4) for line in range(10) for step in range(60)]
    pairs = neighbours(Flight({i: replace(photo, lon_lat=place) for i, place in enumerate(places)}))
    assert len(pairs) < 8 * len(places)
    assert len(np.unique(pairs[pairs[:, 0] // 60 != pairs[:, 1] // 60])) == len(places)


def test_a_real_flight_with_a_reversed_line(tmp_path):
    cars = geodet.detect(real_data("photos/brighton_beach"), output := tmp_path / "a.gpkg")
    footprints, seen = (geopandas.read_file(output, layer=f"a_{n}") for n in COMPANIONS[:2])
    assert (footprints.heading_fix.abs() > 170).tolist() == [True] * 6 + [False] * 6
    assert footprints.heading.between(35, 60).all() and footprints.links.min() >= 2
    assert pdist(cars.centroid.get_coordinates()).min() > 2

    # The pale blue car by the round shelter, from both lines.
    spots = {"DJI_0027.JPG": (3820, 970), "DJI_0028.JPG": (3810, 260), "DJI_0031.JPG": (2550, 660)}
    boxes = shapely.box(*seen[PIXELS].to_numpy().T)
    on_it = [(seen.source == name) & shapely.contains_xy(boxes, *at) for name, at in spots.items()]
    assert seen.object_id[np.any(on_it, axis=0)].value_counts().tolist() == [3]
