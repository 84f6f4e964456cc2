"""A photo's position, height and attitude from the tags of each maker."""

import math
from datetime import datetime

from geodet.photos.calibration import read_lens
from geodet.photos.photo import Attitude, Photo
from geodet.photos.tags import Tags

PLAIN_GPS_ERROR_M = 2.0
LEAST_HEIGHT_M = 1.0
# AbsoluteAltitude and GPSAltitude are above the sea or the ellipsoid, so they are not here.
_HEIGHTS = (
    "Camera:AboveGroundAltitude",
    "sensefly:Height",
    "drone-dji:RelativeAltitude",
    "drone:RelativeAltitude",
    "drone-skydio:RelativeAltitude",
)
_GIMBALS = (
    "drone-dji:Gimbal{}Degree",
    "drone:Gimbal{}Degree",  # Autel
    "drone-skydio:CameraOrientationNED/{}",
    "drone-parrot:Camera{}Degree",
)
_AIRFRAMES = (
    ("Camera:Yaw", "Camera:Pitch", "Camera:Roll"),
    ("sensefly:Heading", "sensefly:PitchAngle", "sensefly:RollAngle"),
)
_LONGITUDES = (
    "drone-dji:GpsLongitude",
    "drone-dji:GpsLongtitude",
    "drone:GpsLongitude",
    "drone:GpsLongtitude",
    "drone-skydio:Longitude",
    "sensefly:Longitude",
)
_LATITUDES = (
    "drone-dji:GpsLatitude",
    "drone:GpsLatitude",
    "drone-skydio:Latitude",
    "sensefly:Latitude",
)
_LEAST_AIRFRAME_PITCH = -40


def read_photo(path: str, size: tuple[int, int], height_m: float | None = None) -> Photo | None:
    """None for an image with no trace of a camera. `height_m` serves if it records no height."""
    tags = Tags.of(path)
    lon_lat, lens, attitude = _position(tags), read_lens(tags, size), _attitude(tags)
    if not (lon_lat or lens or attitude):
        return None
    make, model = tags.text("Make"), tags.text("Model")
    return Photo(
        path=path,
        camera=model if model.startswith(make) else f"{make} {model}".strip(),
        lon_lat=lon_lat,
        gps_error_m=_gps_error_m(tags),
        height_m=tags.number(*_HEIGHTS, above=LEAST_HEIGHT_M) or height_m,
        attitude=attitude,
        lens=lens,
        taken=_time(tags),
    )


def _position(tags: Tags) -> tuple[float, float] | None:
    """GPSStatus is ignored: DJI writes "V", for void, beside good coordinates."""
    exif = (_degrees(tags, "GPSLongitude", "W"), _degrees(tags, "GPSLatitude", "S"))
    xmp = (tags.number(*_LONGITUDES), tags.number(*_LATITUDES))
    for lon, lat in (exif, xmp):  # EXIF's is the one that PPK and geotagging tools correct
        if lon is None or lat is None or lon == lat == 0:
            continue
        if abs(lon) <= 180 and abs(lat) <= 90:
            return lon, lat
    return None


def _degrees(tags: Tags, name: str, negative: str) -> float | None:
    if not (parts := tags.numbers(name)[:3]):
        return None
    degrees = sum(part / (1, 60, 3600)[place] for place, part in enumerate(parts))
    return -abs(degrees) if tags.text(f"{name}Ref").upper().startswith(negative) else degrees


def _gps_error_m(tags: Tags) -> float:
    east, north = (tags.number(f"drone-dji:RtkStd{axis}", above=0) for axis in ("Lon", "Lat"))
    stated = tags.number("Camera:GPSXYAccuracy", "GPSHPositioningError", above=0)
    error = math.hypot(east, north) if east and north else stated or PLAIN_GPS_ERROR_M
    return min(max(error, 0.1), 100)  # the shutter's timing is no better than that


def _attitude(tags: Tags) -> Attitude | None:
    for pattern in _GIMBALS:
        yaw, pitch, roll = (tags.number(pattern.format(axis)) for axis in ("Yaw", "Pitch", "Roll"))
        if not (yaw or pitch or roll):  # some drones write zeros wherever the camera looks
            continue
        if yaw is None:
            yaw = tags.number("drone-dji:FlightYawDegree", "drone:FlightYawDegree")
        if yaw is not None and pitch is not None:
            return Attitude(yaw, pitch, roll or 0, gimbal=True)
    for names in _AIRFRAMES:
        yaw, pitch, roll = map(tags.number, names)
        if yaw is not None and pitch is not None:
            # No camera looks that far backwards: this maker counts from the horizon, as gimbals do.
            return Attitude(yaw, pitch, roll or 0, gimbal=pitch < _LEAST_AIRFRAME_PITCH)
    return None


def _time(tags: Tags) -> datetime | None:
    text = tags.text("DateTimeOriginal") or tags.text("DateTime")
    try:
        return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
