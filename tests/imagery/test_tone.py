"""Pixels are scaled by what the imagery holds, and only when it needs that."""

import cv2
import numpy as np
import pytest

import geodet
from geodet.imagery.bands import Bands
from geodet.imagery.raster import Raster
from geodet.imagery.tone import Tone
from geodet.imagery.view import overview_picture
from tests.helpers import BOXES, assert_boxes, scene, write_image, write_raster

SIDE = 640
CARS = [(x, y, x + 40, y + 20) for x in range(100, 500, 90) for y in range(100, 540, 110)]


def town():
    """Ground in light and shade with white cars on it, from about 15 to 250."""
    random = np.random.default_rng(0)
    ground = cv2.resize(random.uniform(20, 125, (16, 16)), (SIDE, SIDE))
    for left, top, right, bottom in CARS:
        ground[top:bottom, left:right] = 245
    return ground + random.uniform(-5, 5, (3, SIDE, SIDE))


def picture(path):
    with Raster(path) as raster:
        return overview_picture(raster, 10_000)[0].transpose(2, 0, 1)


def tone(path):
    with Raster(path) as raster:
        raster.level(1)
        return raster.tone


def with_collar(pixels, value, width=60):
    framed = np.full_like(pixels, value)
    framed[:, width:-width, width:-width] = pixels[:, width:-width, width:-width]
    return framed


FAULTS = {
    "hazy": lambda v: 0.4 * v + 130,
    "dull": lambda v: 0.3 * v + 60,
    "dark": lambda v: 0.3 * v,
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["a.tif", "a.jpg", "a.png"])
def test_badly_exposed_8_bit_imagery_gives_the_clean_boxes(fault, name, tmp_path, blobs):
    pixels = FAULTS[fault](town()).astype(np.uint8)
    path = (write_raster if name == "a.tif" else write_image)(tmp_path / name, pixels)
    found = geodet.detect(path, model=blobs, gsd_cm=10, threshold=0.9)
    assert_boxes(found, CARS, tolerance=1)


@pytest.mark.parametrize(("gain", "lift"), [(0.5, (95, 105, 120)), (1.2, (90, 90, 90))])
def test_blue_haze_and_over_exposure_get_their_shadows_back(gain, lift, tmp_path):
    pixels = (gain * town() + np.reshape(lift, (3, 1, 1))).clip(0, 255).astype(np.uint8)
    green = picture(write_raster(tmp_path / "a.tif", pixels))[1]
    assert green.min() < 40 and green.max() > 220


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_black_or_white_collar_does_not_pass_for_good_exposure(value, name, tmp_path):
    pixels = with_collar(FAULTS["dull"](town()).astype(np.uint8), value)
    curve = tone(write_image(tmp_path / name, pixels))
    assert 55 < curve.black < 68 and 130 < curve.white < 140


def test_one_curve_serves_the_whole_raster(tmp_path):
    pixels = np.dstack([0.4 * town() + 130, 0.2 * town() + 150]).astype(np.uint8)
    shown = picture(write_raster(tmp_path / "a.tif", pixels, tiled=True))[:3]
    pairs = np.unique(pixels.astype(int) * 256 + shown)
    assert len(pairs) == len(np.unique(pixels)) and np.ptp(shown) > 230


def test_well_exposed_imagery_is_left_alone_after_a_glance(tmp_path, monkeypatch):
    pixels = np.tile(town(), (4, 4)).astype(np.uint8)
    path = write_raster(tmp_path / "a.tif", pixels, tiled=True)
    np.testing.assert_array_equal(picture(path)[:3], pixels)
    windows, read = [], Bands.read_stored
    monkeypatch.setattr(
        Bands, "read_stored", lambda *given: windows.append(given[2]) or read(*given)
    )
    assert tone(path) == Tone() and sum(window.area for window in windows) < 0.03 * pixels[0].size


def flat_ground(colour, grain, swell=0):
    random = np.random.default_rng(0)
    swells = cv2.resize(random.normal(0, swell, (16, 16)), (SIDE, SIDE))
    return np.reshape(colour, (3, 1, 1)) + swells + random.normal(0, grain, (SIDE, SIDE))


FLAT = {
    "a field": flat_ground((110, 135, 85), grain=3, swell=10),
    "gravel": flat_ground((120, 120, 120), grain=9),
    "water": flat_ground((30, 45, 50), grain=1, swell=3),
    "water with glints": flat_ground((30, 45, 50), 1, 3) + 70 * (town() % 1 < 0.001),
    "snow": flat_ground((225, 228, 235), grain=1.5, swell=4),
    "one small chip": 0.4 * town()[:, :256, :256] + 130,
    "a drawing": scene(CARS, SIDE, SIDE, colour=(120, 120, 120)),
}


@pytest.mark.parametrize("name", FLAT)
def test_imagery_that_is_flat_by_nature_is_left_alone(name, tmp_path):
    assert tone(write_raster(tmp_path / "a.tif", FLAT[name].astype(np.uint8))) == Tone()


def test_the_grain_of_flat_16_bit_ground_does_not_become_objects(tmp_path):
    pixels = (30_000 + 12 * FLAT["gravel"]).astype(np.uint16)
    shown = picture(write_raster(tmp_path / "a.tif", pixels))[:3]
    assert 100 < shown.mean() < 156 and shown.std() < 5


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("uint16", 12, 30_000),
        ("uint16", 1, 60_000),
        ("uint16", 20, 0),
        ("int16", 100, -13_000),
        ("int16", 1, -2000),
        ("float32", 1 / 128, -1),
        ("float32", 0.0004, 0.02),
        ("float64", 0.01, 1e7),
    ],
)
def test_any_range_of_16_bit_or_float_values_gives_the_same_boxes(
    dtype, gain, offset, tmp_path, blobs
):
    for pixels, boxes in ((town(), CARS), (scene().astype(float), BOXES)):
        path = write_raster(tmp_path / "a.tif", (pixels * gain + offset).astype(dtype))
        assert_boxes(geodet.detect(path, model=blobs), boxes)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset", "fill"),
    [
        ("uint16", 1, 0, 65535),
        ("uint16", 250, 0, 65535),
        ("uint16", 12, 30_000, 0),
        ("int16", 16, 0, -9999),
        ("int16", 16, 0, 32767),
        ("int16", 16, 0, -32768),
        ("uint32", 16, 0, 2**32 - 1),
        ("float32", 1 / 255, 0, 3.4e38),
        ("float32", 1 / 255, 0, np.finfo(np.float32).min),
        ("float32", 1 / 255, 0, -10_000),
        ("float32", 1, 0, 1e20),
        ("float32", 1 / 255, 0, 0),
    ],
)
@pytest.mark.parametrize("width", [3, 90])
def test_an_undeclared_collar_is_no_imagery(dtype, gain, offset, fill, width, tmp_path, blobs):
    pixels = with_collar((town() * gain + offset).astype(dtype), fill, width)
    path = write_raster(tmp_path / "a.tif", pixels)
    assert_boxes(geodet.detect(path, model=blobs), CARS)
    assert np.count_nonzero(picture(path)[3]) == (SIDE - 2 * width) ** 2


def test_fills_that_cover_no_corner_or_differ_from_the_declared_one(tmp_path, blobs):
    pixels = with_collar(town().astype(np.uint16), 0, width=10)
    pixels[:, 20:90, 100:500] = 65535
    pixels[0, 90:93, 100:500] = 65535  # one band ends sooner than the others
    assert_boxes(
        geodet.detect(write_raster(tmp_path / "a.tif", pixels, nodata=0), model=blobs), CARS
    )


def test_a_small_site_in_a_wide_collar(tmp_path, blobs):
    pixels = np.pad(town().astype(np.uint16), ((0, 0), (0, 2500), (0, 2500)), constant_values=65535)
    path = write_raster(tmp_path / "a.tif", pixels, tiled=True, compress="deflate", zlevel=1)
    assert_boxes(geodet.detect(path, model=blobs), CARS)


def test_a_saturated_roof_is_imagery(tmp_path):
    pixels = (town() * 257).astype(np.uint16)
    pixels[:, 200:400, 200:400] = 65535
    assert picture(write_raster(tmp_path / "a.tif", pixels))[3].all()
