import json

import cv2
import numpy as np
import pytest
import rasterio.shutil
from PIL import Image

import geodet
from geodet.errors import InputError
from geodet.photos.reading import read_photo
from tests.helpers import assert_boxes, blob_model, real_data, run_cli
from tests.photos.car_park import car_park
from tests.photos.simulator import write_photo

HERE = car_park().lon_lat
SIZE = (1000, 750)
DEWARP = "2018-09-04;3678.87,3671.84,10.10,27.29,-0.268652,0.114663,0.000015,-0.000046,-0.035026"


def dji(yaw=0, pitch=-90, roll=0, **more):
    """100 m up with a focal length of 1000 px, so 10 cm/px."""
    tags = {"RelativeAltitude": "+100.0", "CalibratedFocalLength": 1000, "GimbalYawDegree": yaw}
    tags |= {"GimbalPitchDegree": pitch, "GimbalRollDegree": roll, **more}
    return {f"drone-dji:{name}": value for name, value in tags.items() if value is not None}


def with_car(*centres):
    picture = np.full((*SIZE[::-1], 3), 60, np.uint8)
    for col, row in centres:
        picture[row - 8 : row + 8, col - 20 : col + 20] = 230
    return picture


def read(folder, size, xmp=None, lon_lat=HERE, **exif):
    path = write_photo(folder / "a.jpg", np.zeros((8, 8, 3), np.uint8), lon_lat, xmp, **exif)
    return read_photo(str(path), size)


def fixed(prefix, names, angles, height):
    tags = {f"{prefix}:{name}": angle for name, angle in zip(names, angles, strict=True)}
    return tags | {f"{prefix}:{height}": 100, "drone-dji:CalibratedFocalLength": 1000}


SKYDIO = """<rdf:Description drone-skydio:RelativeAltitude="100">
  <drone-skydio:CameraOrientationNED rdf:parseType="Resource">
    <drone-skydio:Roll>0</drone-skydio:Roll><drone-skydio:Pitch>-90</drone-skydio:Pitch>
    <drone-skydio:Yaw>90</drone-skydio:Yaw>
  </drone-skydio:CameraOrientationNED>
  <drone-skydio:CalibratedFocalLength drone-skydio:X="1000" drone-skydio:Y="1000"/>
  <drone-skydio:CameraOrientationFLU drone-skydio:Pitch="90" drone-skydio:Yaw="7"/>
</rdf:Description>"""
AUTEL = {name.replace("-dji", ""): value for name, value in dji(yaw=90).items()}


@pytest.mark.parametrize(
    ("xmp", "expected"),
    [
        (dji(), (25, 0)),
        (dji(yaw=90), (0, -25)),
        (dji(yaw=180, roll=180), (25, 0)),
        (dji(pitch=-45), (25 * 2**0.5, 100)),
        (dji(yaw=None, FlightYawDegree=90), (0, -25)),
        (fixed("Camera", ["Yaw", "Pitch", "Roll"], [90, 0, 0], "AboveGroundAltitude"), (0, -25)),
        (
            fixed("Camera", ["Yaw", "Pitch", "Roll"], [0, 45, 0], "AboveGroundAltitude"),
            (35.36, 100),
        ),
        (SKYDIO, (0, -25)),
        (AUTEL | {"drone-dji:CalibratedFocalLength": 1000}, (0, -25)),
        (fixed("Camera", ["Yaw", "Pitch", "Roll"], [90, -90, 0], "AboveGroundAltitude"), (0, -25)),
        # With the right wing down, the camera looks left.
        (
            fixed("sensefly", ["Heading", "PitchAngle", "RollAngle"], [0, 0, 14.04], "Height"),
            (0, 0),
        ),
    ],
)
def test_a_point_right_of_centre_lands_where_the_angles_say(xmp, expected, tmp_path, blobs):
    found = geodet.detect(
        write_photo(tmp_path / "a.jpg", with_car((750, 375)), HERE, xmp), model=blobs
    )
    assert car_park().centres(found)[0] == pytest.approx(expected, abs=0.15)
    assert found.sightings.tolist() == [1]


@pytest.mark.parametrize("converter", ["Pillow", "GDAL"])
def test_a_tiff_photo_is_placed_like_its_jpeg(converter, tmp_path, blobs):
    xmp = dji(yaw=90, CalibratedFocalLength=None)
    path = write_photo(
        tmp_path / "a.jpg", with_car((750, 375)), HERE, xmp, FocalLengthIn35mmFilm=35
    )
    if converter == "GDAL":
        rasterio.shutil.copy(path, tmp_path / "a.tif", driver="GTiff")
    else:
        with Image.open(path) as image:
            exif = image.getexif()
            exif[700] = image.info["xmp"]
            image.save(tmp_path / "a.tif", exif=exif)
    found = geodet.detect(tmp_path / "a.tif", model=blobs)
    assert car_park().centres(found)[0] == pytest.approx((0, -24.7), abs=0.15)


@pytest.mark.parametrize(
    ("size", "xmp", "exif"),
    [
        ((800, 750), {}, {}),
        ((900, 600), {}, {"ExifImageWidth": 4000, "ExifImageHeight": 3000}),
        (SIZE, {"crs:HasCrop": "True"}, {}),
    ],
)
def test_a_lone_cropped_photo_is_not_placed(size, xmp, exif, tmp_path, blobs, caplog):
    picture = with_car((750, 375))[: size[1], : size[0]]
    path = write_photo(tmp_path / "a.jpg", picture, HERE, dji() | xmp, **exif)
    found = geodet.detect(path, model=blobs)
    assert len(found) == 1 and found.crs is None and "cropped" in caplog.text


def test_boxes_are_in_stored_pixels_whatever_the_exif_orientation(tmp_path, blobs):
    path = write_photo(tmp_path / "a.jpg", with_car((750, 375)), HERE, dji(), Orientation=6)
    found = geodet.detect(path, model=blobs)
    assert_boxes(found, [(730, 367, 770, 383)])
    assert found[["width_m", "height_m"]].to_numpy().tolist() == [[4, 1.6]]


@pytest.mark.parametrize(
    ("size", "xmp", "exif", "focal_px"),
    [
        ((4000, 3000), {}, {"FocalLengthIn35mmFilm": 24}, 2773.5),
        ((4000, 2250), {}, {"FocalLengthIn35mmFilm": 24}, 2773.5),
        ((4000, 3000), {}, {"FocalLengthIn35mmFilm": 24, "DigitalZoomRatio": 2.0}, 5547),
        ((4000, 3000), {}, {"FocalLengthIn35mmFilm": 48, "DigitalZoomRatio": 2.0}, 5547),
        ((4000, 3000), {}, {"FocalLengthIn35mmFilm": 24, "DigitalZoomRatio": 0.0}, 2773.5),
        ((4000, 3000), dji(CalibratedFocalLength=3000), {"DigitalZoomRatio": 2.0}, 6000),
        ((6000, 4000), {}, {"FocalLengthIn35mmFilm": 24}, 4000),
        ((2000, 1500), dji(CalibratedFocalLength=3000), {"ExifImageWidth": 4000}, 1500),
        (
            (2000, 1500),
            dji(CalibratedFocalLength=3000, CalibratedOpticalCenterX=2000),
            {"ExifImageWidth": 2000},
            1500,
        ),
        (
            (2000, 1500),
            {},
            {"FocalLength": 5.0, "FocalPlaneXResolution": 15240.0, "ExifImageWidth": 4000},
            1500,
        ),
        (
            (2000, 1500),
            {},
            {"FocalLength": 5.0, "FocalPlaneXResolution": 15240.0, "FocalLengthIn35mmFilm": 26},
            1502.3,
        ),
    ],
)
def test_the_focal_length_survives_crops_and_resizing(size, xmp, exif, focal_px, tmp_path):
    assert read(tmp_path, size, xmp, **exif).lens.focal_px[0] == pytest.approx(focal_px, abs=0.1)


def test_dewarp_data_undoes_what_opencv_distorts(tmp_path):
    lens = read(tmp_path, (5472, 3648), dji(DewarpData=DEWARP, DewarpFlag=0)).lens
    rays = np.array([[0.85, 0.55, 1], [-0.3, 0.4, 1], [0, 0, 1]])
    matrix = np.array([[3678.87, 0, 2736 + 10.1], [0, 3671.84, 1824 + 27.29], [0, 0, 1]])
    terms = np.array(DEWARP.split(",")[4:], float)
    pixels = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, terms)[0][:, 0]
    assert lens.rays(pixels) == pytest.approx(rays, abs=1e-4)
    corrected = dji(DewarpData=DEWARP, DewarpFlag=1, CalibratedFocalLength=3666)
    assert read(tmp_path, (5472, 3648), corrected).lens.distortion == ()


def test_positions(tmp_path):
    assert read(tmp_path, SIZE, lon_lat=(-70.5, -33.25)).lon_lat == (-70.5, -33.25)
    assert read(tmp_path, SIZE, gps_status="V").lon_lat == HERE
    misspelt = dji(GpsLongtitude="+8.5", GpsLatitude="47.1", RtkStdLon=0.3, RtkStdLat=0.4)
    photo = read(tmp_path, SIZE, misspelt, lon_lat=None)
    assert (photo.lon_lat, photo.gps_error_m) == ((8.5, 47.1), 0.5)


@pytest.mark.parametrize(
    ("lon_lat", "xmp", "why"),
    [
        (None, dji(), "no GPS"),
        ((0, 0), dji(), "no GPS"),
        (HERE, dji(RelativeAltitude=None, AbsoluteAltitude=512), "height_m"),
        (HERE, dji(RelativeAltitude="-3.0"), "height_m"),
        (HERE, dji(RelativeAltitude="nan"), "height_m"),
        (HERE, dji(CalibratedFocalLength="?"), "no focal length"),
        (HERE, dji() | {"Camera:ModelType": "fisheye"}, "fisheye"),
        (HERE, dji(pitch=None), "no heading"),
        (HERE, dji(pitch=0), "no heading"),
        (HERE, dji(pitch=20), "horizon"),
    ],
)
def test_no_position_is_invented(lon_lat, xmp, why, tmp_path, blobs, caplog):
    write_photo(tmp_path / "a.jpg", with_car((750, 375)), lon_lat, xmp)
    write_photo(tmp_path / "b.jpg", with_car((750, 375)), HERE, dji())
    found = geodet.detect(tmp_path, model=blobs, gsd_cm=10)
    unlocated = geodet.read_result(found).unlocated
    assert (found.source.tolist(), unlocated.source.tolist()) == (["b.jpg"], ["a.jpg"])
    assert_boxes(unlocated, [(730, 367, 770, 383)])
    assert any("Not located in a.jpg" in line and why in line for line in caplog.messages)


@pytest.mark.parametrize("pitch", [-25, -5])
def test_a_scenic_shot_that_matches_nothing_keeps_its_boxes_in_pixels(
    pitch, tmp_path, blobs, caplog
):
    write_photo(tmp_path / "a.jpg", with_car((500, 700)), HERE, dji(pitch=pitch))
    write_photo(tmp_path / "b.jpg", with_car((750, 375)), HERE, dji())
    found = geodet.detect(tmp_path, model=blobs, gsd_cm=10)
    assert found.source.tolist() == ["b.jpg"]
    assert_boxes(geodet.read_result(found).unlocated, [(480, 692, 520, 708)], tolerance=2)
    assert "Not located in a.jpg: too near the horizon" in caplog.text


def test_one_photo_can_have_boxes_on_the_map_and_near_the_horizon(tmp_path):
    in_pixels = blob_model(gsd_cm=None)  # such a model searches a photo as it was shot
    path = write_photo(tmp_path / "a.jpg", with_car((500, 50), (500, 700)), HERE, dji(pitch=-25))
    found = geodet.detect(path, model=in_pixels)
    assert found.row_min.tolist() == [692]
    assert geodet.read_result(found).unlocated.row_min.tolist() == [42]


def test_height_m_serves_only_photos_that_record_none(tmp_path, blobs):
    for recorded, east in ((None, 12.5), (100, 25)):
        xmp = dji(RelativeAltitude=recorded)
        path = write_photo(tmp_path / "a.jpg", with_car((750, 375)), HERE, xmp)
        found = geodet.detect(path, model=blobs, height_m=50)
        assert car_park().centres(found)[0] == pytest.approx((east, 0), abs=0.1)


def test_garbled_exif_is_one_clear_error(tmp_path, blobs):
    path = write_photo(tmp_path / "a.jpg", with_car((750, 375)), HERE, FocalLengthIn35mmFilm=24)
    data = path.read_bytes()
    path.write_bytes(data[:12] + b"\x07" * 40 + data[52:])
    assert read_photo(str(path), SIZE) is None
    with pytest.raises(InputError, match=r"a\.jpg is damaged"):
        geodet.detect(path, model=blobs)


def test_info_describes_real_cameras():
    sources = [real_data("photos/other_cameras"), real_data("photos/brighton_beach/DJI_0024.JPG")]
    canon, sequoia, _, sensefly, _, phantom = json.loads(run_cli("info", *sources, "--json").stdout)
    assert "--height-m" in canon["on_map"] and canon["yaw"] is None
    assert (sequoia["height_m"], sequoia["yaw"], sequoia["distortion"]) == (None, 70.9435, "known")
    assert sensefly["focal_px"] == pytest.approx(4.3 / 6.1976 * 3600, abs=1)
    assert (sensefly["height_m"], sensefly["on_map"]) == (73.46, "yes")
    assert (phantom["gsd_cm"], phantom["gsd_basis"]) == (1.73, "camera")
    assert (phantom["lon"], phantom["lat"]) == pytest.approx((-91.993697, 46.842865))
