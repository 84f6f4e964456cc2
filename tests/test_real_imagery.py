"""The bundled models on real imagery. These skip without GEODET_DATA."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from PIL import Image
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

import geodet
from tests.helpers import ROOT, real_data, write_image, write_raster

METRIC = "EPSG:32652"
SAME, MOVED, RECOLOURED = 0.98, 0.92, 0.85


@pytest.fixture(scope="module")
def car_park():
    return real_data("orthos/mashiki_carpark.tif")


@pytest.fixture(scope="module")
def clean(car_park):
    return geodet.detect(car_park)


def agreement(found, expected, metres=1.0, crs=METRIC):
    """F1 of centres on the ground."""
    ours, theirs = (frame.to_crs(crs).centroid.to_numpy() for frame in (found, expected))
    pairs = shapely.STRtree(theirs).query_nearest(ours, max_distance=metres)
    return 2 * len(set(pairs[1])) / (len(ours) + len(theirs))


def stored(change=lambda rgb: rgb, grid=lambda grid: grid, name="a.tif", **profile):
    def write(source, folder):
        with rasterio.open(source) as original:
            placed = {"crs": original.crs, "transform": grid(original.transform)}
            return write_raster(folder / name, change(original.read()), **placed, **profile)

    return write


def warped(crs):
    def write(source, folder):
        options = {"crs": crs, "resampling": Resampling.bilinear, "add_alpha": True}
        with rasterio.open(source) as original, WarpedVRT(original, **options) as moved:
            rasterio.shutil.copy(moved, folder / "a.tif")
        return folder / "a.tif"

    return write


def with_palette(source, folder):
    with rasterio.open(source) as original:
        image = Image.fromarray(original.read().transpose(1, 2, 0)).quantize(method=2)
    colours = dict(enumerate(np.reshape(image.getpalette(), (-1, 3)).tolist()))
    write = stored(lambda _: np.array(image)[None], edit=lambda d: d.write_colormap(1, colours))
    return write(source, folder)


def as_bgr(dataset):
    dataset.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]


ENCODINGS = {
    "striped": (SAME, stored()),
    "tiled bigtiff": (SAME, stored(tiled=True, bigtiff="yes", interleave="band")),
    "rgba": (SAME, stored(lambda p: np.vstack([p, np.full_like(p[:1], 255)]))),
    "rgb and near-infrared": (SAME, stored(lambda p: np.vstack([p, p[1:2] // 2]))),
    "bgr": (SAME, stored(lambda p: p[::-1], edit=as_bgr, photometric="minisblack")),
    "uint16": (SAME, stored(lambda p: p.astype("uint16") * 257)),
    "12 bits": (SAME, stored(lambda p: (p * (4095 / 255)).round().astype("uint16"))),
    "float 0-1": (SAME, stored(lambda p: p.astype("float32") / 255)),
    "nodata 255": (SAME, stored(nodata=255)),
    "png": (SAME, stored(name="a.png", driver="PNG", zlevel=1)),
    "jpeg": (MOVED, stored(name="a.jpg", driver="JPEG", quality=90)),
    "cog": (MOVED, stored(driver="COG", compress="jpeg", quality=90)),
    "south-up": (MOVED, stored(lambda p: p[:, ::-1], lambda g: g * Affine(1, 0, 0, 0, -1, 2304))),
    "shifted": (MOVED, stored(lambda p: p[:, 7:, 11:], lambda g: g * Affine.translation(11, 7))),
    "degrees": (MOVED, warped("EPSG:4326")),
    "us feet": (MOVED, warped("+proj=tmerc +lon_0=130 +datum=WGS84 +units=us-ft")),
    "grey": (RECOLOURED, stored(lambda p: p.mean(axis=0, keepdims=True).astype("uint8"))),
    "palette": (RECOLOURED, with_palette),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_one_scene_gives_the_same_cars_however_it_is_stored(tmp_path, car_park, clean, encoding):
    least, write = ENCODINGS[encoding]
    assert agreement(geodet.detect(write(car_park, tmp_path)), clean) >= least


def test_chip_size_does_not_change_the_boxes():
    town = real_data("orthos/mashiki.tif")
    small, large = (geodet.detect(town, chip_size=size) for size in (512, 1024))
    assert len(large) > 500
    assert agreement(small, large, metres=0.3) >= 0.995


@pytest.mark.parametrize("shrink", [1, 2, 3])
def test_an_unknown_scale_is_estimated(tmp_path, car_park, clean, shrink, caplog):
    with rasterio.open(car_park) as original:
        shape = (original.height // shrink, original.width // shrink)
        pixels = original.read(out_shape=shape, resampling=Resampling.average)
    found = geodet.detect(write_image(tmp_path / "plain.jpg", pixels))
    assert float(caplog.text.split("estimated ")[1].split()[0]) == pytest.approx(6.26 * shrink, 0.2)
    assert len(found) == pytest.approx(len(clean), rel=0.1)


@pytest.fixture(scope="module")
def colorado():
    return [geodet.detect(path) for path in sorted(real_data("formats").glob("colorado_*.tif"))]


def test_the_colorado_files_agree_on_their_four_surest_cars(colorado):
    first, *others = (found.nlargest(4, "confidence") for found in colorado)
    assert [agreement(other, first, crs="EPSG:32613") for other in others] == [1] * 4


@pytest.mark.xfail(strict=True, reason="The cars model also boxes one or two dark shadows there.")
def test_the_colorado_files_give_four_cars_and_nothing_else(colorado):
    assert [len(found) for found in colorado] == [4] * 5


def test_every_test_file_of_the_raster_libraries_gives_a_result_or_a_cause():
    causes = []
    for path in real_data("formats").glob("*.[tv][ir][ft]"):
        try:
            assert "confidence" in geodet.detect(path)
        except geodet.GeodetError as error:
            assert path.name in str(error)
            causes.append(str(error))
    assert all("\n" not in cause for cause in causes)
    assert any("too coarse" in cause for cause in causes)


@pytest.mark.parametrize(("recipe", "least"), [("estonia", 0.90), ("minsk", 0.93)])
def test_cars_are_found_in_places_that_people_labelled(recipe, least):
    real_data()
    assert geodet.evaluate(ROOT / f"recipes/scoring/{recipe}.toml").map50 >= least
