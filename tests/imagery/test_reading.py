"""One scene, stored in every way that users bring it, gives the same boxes."""

import functools
import http.server
import os
import re
import threading

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, Resampling

import geodet
from geodet.errors import InputError
from geodet.imagery.raster import Raster
from geodet.imagery.view import View
from geodet.imagery.window import Window
from tests.helpers import BOXES, GRID, assert_boxes, run_cli, scene, write_image, write_raster

RGB = scene(colour=(230, 230, 40))  # class "car" only if red is read as red
OPAQUE = np.full_like(RGB[:1], 255)
# Dark exactly where the objects are, so that taking it for alpha hides them.
NIR = np.where(RGB[:1] > 200, 0, np.arange(300) % 200 + 1).astype(np.uint8)


def setting(name, value):
    return lambda dataset: setattr(dataset, name, value)


BGR_MEANINGS = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
ENCODINGS = {
    "rgb": (RGB, {}),
    "rgba": (np.vstack([RGB, OPAQUE]), {}),
    "near-infrared called alpha": (np.vstack([RGB, NIR]), {}),
    "bgr by meaning": (RGB[::-1], {"edit": setting("colorinterp", BGR_MEANINGS)}),
    "bgr by description": (
        np.vstack([RGB[::-1][:2], NIR, RGB[:1]]),
        {"edit": setting("descriptions", ("Blue", "Green", "Red edge", "Red"))},
    ),
    "palette": (
        (RGB[:1] > 200).astype(np.uint8),
        {"edit": lambda d: d.write_colormap(1, {0: (60, 70, 50), 1: (230, 230, 40)})},
    ),
    "grey": (RGB[1:2], {}),
    "uint16": (RGB.astype(np.uint16) * 257, {}),
    "12 bits": (RGB.astype(np.uint16) * 16, {}),
    "float to 1": (RGB.astype(np.float32) / 255, {}),
    "float to 255": (RGB.astype(np.float64), {}),
    "bigtiff": (RGB, {"bigtiff": "yes", "tiled": True, "compress": "deflate"}),
    "band interleaved": (RGB, {"interleave": "band", "compress": "lzw"}),
    "cog": (RGB, {"driver": "COG"}),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_encodings(name, tmp_path, blobs):
    pixels, profile = ENCODINGS[name]
    found = geodet.detect(write_raster(tmp_path / "a.tif", pixels, **profile), model=blobs)
    assert_boxes(found)
    assert set(found["class"]) == {"car"}


@pytest.mark.parametrize(
    ("driver", "name"),
    [
        ("VRT", "a.vrt"),
        ("JP2OpenJPEG", "a.jp2"),
        ("GPKG", "a.gpkg"),
        ("PNG", "a.png"),
        ("JPEG", "a.jpg"),
    ],
)
def test_formats(driver, name, ortho, blobs):
    rasterio.shutil.copy(ortho, ortho.with_name(name), driver)
    found = geodet.detect(ortho.with_name(name), model=blobs)
    assert_boxes(found, tolerance=1)
    assert found.crs == "EPSG:32633"


def test_mbtiles(ortho, blobs):
    rasterio.shutil.copy(ortho, ortho.with_name("a.mbtiles"), "MBTiles")
    found = geodet.detect(ortho.with_name("a.mbtiles"), model=blobs, crs="EPSG:32633")
    expected = geodet.detect(ortho, model=blobs)
    assert len(found) == 3
    np.testing.assert_allclose(found.total_bounds, expected.total_bounds, atol=0.3, rtol=0)


def test_bands_can_be_chosen(tmp_path, blobs):
    path = write_raster(tmp_path / "a.tif", RGB[::-1])
    assert set(geodet.detect(path, model=blobs)["class"]) == {"pool"}
    assert set(geodet.detect(path, model=blobs, bands="3,2,1")["class"]) == {"car"}
    with pytest.raises(InputError, match="bands 1 to 3"):
        geodet.detect(path, model=blobs, bands=[4, 2, 1])


@pytest.mark.parametrize(
    "how", ["alpha", "alpha as band 5", "nodata", "nodata 16", "nan", "mask", "msk file"]
)
def test_nothing_is_found_or_run_past_a_ragged_edge(how, tmp_path, blobs):
    pixels = scene([*BOXES, (900, 50, 940, 70)], width=1600)
    valid = np.arange(1600) < 310 + np.arange(200)[:, None] // 4
    alpha = valid[None].astype(np.uint8) * 255
    meanings = [*BGR_MEANINGS[::-1], ColorInterp.undefined, ColorInterp.alpha]
    pixels, profile = {
        "alpha": (np.vstack([pixels, alpha]), {}),
        "alpha as band 5": (
            np.vstack([pixels, pixels[:1], alpha]),
            {"edit": setting("colorinterp", meanings)},
        ),
        "nodata": (np.where(valid, pixels, 255), {"nodata": 255}),
        "nodata 16": (np.where(valid, pixels * np.uint16(16), 65535), {"nodata": 65535}),
        "nan": (np.where(valid, pixels / 255, np.nan), {}),
    }.get(how, (pixels, {"edit": lambda dataset: dataset.write_mask(valid)}))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=how != "msk file"):
        path = write_raster(tmp_path / "a.tif", pixels, **profile)
    assert_boxes(geodet.detect(path, model=blobs, chip_size=256))
    assert blobs.runner().chips == 2


def test_a_white_car_survives_nodata_255(tmp_path, blobs):
    path = write_raster(tmp_path / "a.tif", scene(colour=(255, 255, 255)), nodata=255)
    assert_boxes(geodet.detect(path, model=blobs))


@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.parametrize("layout", ["striped", "tiled", "png"])
def test_layout_and_workers_do_not_matter(layout, workers, tmp_path, blobs):
    boxes = [(x, y, x + 160, y + 80) for x in range(40, 5800, 960) for y in (0, 480, 1000)]
    profile = {"driver": "PNG", "zlevel": 1} if layout == "png" else {"tiled": layout == "tiled"}
    fine = GRID @ GRID.scale(0.25)
    path = write_raster(tmp_path / "a", scene(boxes, 6000, 1100), transform=fine, **profile)
    assert_boxes(geodet.detect(path, model=blobs, workers=workers, chip_size=128), boxes)


@pytest.mark.parametrize(("width", "height"), [(1025, 513), (100, 80), (5000, 30)])
def test_objects_in_every_corner(width, height, tmp_path, blobs):
    boxes = [(x, y, x + 20, y + 10) for x in (0, width - 20) for y in (0, height - 10)]
    path = write_raster(tmp_path / "a.tif", scene(boxes, width, height))
    assert_boxes(geodet.detect(path, model=blobs, chip_size=512), boxes)


@pytest.mark.parametrize("step", [0.6, 1.3, 2.56, 7])
def test_a_pixel_has_one_value_whichever_window_reads_it(step, tmp_path):
    noise = np.random.default_rng(0).integers(255, size=(3, 1500, 1500), dtype=np.uint8)
    with Raster(write_raster(tmp_path / "a.tif", noise, tiled=True)) as raster:
        view = View(raster, (step, step))
        large, small = view.read(Window(0, 0, 192, 192)), view.read(Window(64, 96, 160, 192))
    np.testing.assert_array_equal(large[98:190, 66:158], small[2:-2, 2:-2])


@pytest.mark.parametrize(("method", "used"), [("average", True), ("nearest", False)])
def test_only_smooth_overviews_are_used(method, used, tmp_path):
    noise = np.random.default_rng(0).integers(255, size=(3, 512, 512), dtype=np.uint8)
    path = write_raster(tmp_path / "a.tif", noise, tiled=True)
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([4], Resampling[method])
    with Raster(path) as raster:
        assert (raster._best_overview(4) is not None) == used
        assert View(raster, (4, 4)).read(Window(0, 0, 128, 128))[..., :3].std() < 25


@pytest.mark.parametrize("name", ["a.tif", "a.jpg", "a.png"])
def test_a_truncated_file_is_an_error_and_leaves_no_result(name, tmp_path, blobs):
    noise = np.random.default_rng(0).integers(99, size=(3, 600, 600), dtype=np.uint8)
    path = (write_raster if name == "a.tif" else write_image)(tmp_path / name, noise)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        geodet.detect(path, tmp_path / "out.gpkg", model=blobs, gsd_cm=10)
    assert not (tmp_path / "out.gpkg").exists()


def test_coarse_imagery_is_refused_with_both_figures(tmp_path, blobs):
    path = write_raster(tmp_path / "a.tif", transform=GRID @ GRID.scale(3000))
    with pytest.raises(InputError, match=r"300 m/px.*10 cm/px"):
        geodet.detect(path, model=blobs)


def test_a_raster_past_the_size_limit_is_refused(tmp_path, blobs):
    (path := tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="3000000" rasterYSize="9"><VRTRasterBand band="1"/></VRTDataset>'
    )
    with pytest.raises(InputError, match="limits"):
        geodet.detect(path, model=blobs)


def test_a_list_of_drivers_keeps_out_a_vrt_named_tif(ortho):
    rasterio.shutil.copy(ortho, ortho.with_name("b.tif"), "VRT")
    with pytest.raises(InputError, match="not an image"):
        Raster(ortho.with_name("b.tif"), drivers=["GTiff"])


class RangeHandler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        path = self.translate_path(self.path)
        if "Range" not in self.headers or not path.endswith("cog.tif"):
            return super().do_GET()
        start, end = map(int, re.findall(r"\d+", self.headers["Range"]))
        with open(path, "rb") as file:  # noqa: PTH123
            content = file.read()
        part = content[start : end + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        self.wfile.write(part)


def test_a_cog_by_url(tmp_path, blobs, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_raster(tmp_path / "cog.tif", driver="COG")
    handler = functools.partial(RangeHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/cog.tif"
        # In another process, since GDAL holds Python's lock during some requests.
        result = run_cli("detect", url, "-o", tmp_path / "out.csv", "--json", timeout=60)
        server.shutdown()
    assert result.returncode == 0, result.stderr
    assert '"source": "cog.tif"' in result.stdout and '"georeferencing"' in result.stdout
