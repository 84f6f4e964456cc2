import numpy as np
import pytest
from PIL import Image

import geodet
from geodet.photos.spectrum import ONE_BAND, THERMAL, why_not_colour
from tests.helpers import scene, write_raster
from tests.photos.simulator import write_photo


@pytest.mark.parametrize(
    ("name", "size", "xmp", "why"),
    [
        ("a.jpg", (64, 48), {"drone-dji:ImageSource": "InfraredCamera"}, THERMAL),
        ("a.jpg", (64, 48), {"Camera:BandName": "LWIR"}, THERMAL),
        ("IRX_0001.JPG", (640, 512), {}, THERMAL),
        ("DJI_0001_T.JPG", (64, 48), {}, THERMAL),
        ("a.jpg", (64, 48), {"drone-dji:BandName": "RedEdge"}, ONE_BAND),
        ("a.jpg", (64, 48), {"Camera:BandName": "Red edge"}, ONE_BAND),
        ("a.jpg", (64, 48), {"Camera:BandName": "Red, Green, Blue"}, None),
        ("a.jpg", (64, 48), {"Camera:BandName": "RGB"}, None),
        ("DJI_0001_T.JPG", (640, 512), {"drone-dji:ImageSource": "WideCamera"}, None),
        ("IMG_0001_NIR.jpg", (64, 48), {}, ONE_BAND),
        ("site_2024_T.jpg", (64, 48), {}, None),
    ],
)
def test_jpegs(name, size, xmp, why, tmp_path):
    picture = np.zeros((*size[::-1], 3), np.uint8)
    assert why_not_colour(write_photo(tmp_path / name, picture, xmp=xmp)) == why


def test_a_folder_run_goes_by_the_tags(tmp_path, blobs):
    write_raster(tmp_path / "site_2024_T.tif")
    hot = scene().transpose(1, 2, 0).copy()
    write_photo(tmp_path / "roof.jpg", hot, xmp={"drone-dji:ImageSource": "InfraredCamera"})
    found = geodet.detect(tmp_path, model=blobs)
    assert set(found.source) == {"site_2024_T.tif"} and geodet.read_result(found).unlocated.empty


def test_one_band_of_raw_counts_from_a_camera(tmp_path):
    Image.fromarray(np.zeros((48, 64), np.uint16)).save(tmp_path / "a.tif", tiffinfo={271: "Maker"})
    assert why_not_colour(tmp_path / "a.tif") == ONE_BAND


@pytest.mark.parametrize("pixels", [scene(), scene()[:1].astype(np.uint16), scene([], 640, 512)])
def test_an_orthomosaic_of_any_name_is_searched(pixels, tmp_path):
    assert why_not_colour(write_raster(tmp_path / "site_2024_T.tif", pixels)) is None


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("content", [b"", b"II*\0", b"II*\0\xff\xff\xff\x7f", b"\xff\xd8\xff"])
def test_a_broken_file_is_left_to_its_reader(content, tmp_path):
    (tmp_path / "a.tif").write_bytes(content)
    assert why_not_colour(tmp_path / "a.tif") is None
