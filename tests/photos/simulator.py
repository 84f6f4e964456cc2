"""Drone flights over a picture of the ground, with known poses and tags that can be spoiled.

It shares no geometry with geodet, so that a mistake cannot cancel itself.
"""

import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache

import cv2
import numpy as np
from PIL import ExifTags, Image
from pyproj import Transformer
from scipy.spatial.transform import Rotation

NOON = datetime(2024, 6, 1, 12)


def level(east, north):
    return 0 * east


@dataclass(frozen=True)
class Ground:
    """A BGR picture, north up, draped over `relief`. Metres count from its centre."""

    picture: np.ndarray
    pixel_m: float
    lon_lat: tuple[float, float] = (15.0, 60.0)
    relief: Callable = level

    @property
    def crs(self):
        return "+proj=tmerc +ellps=WGS84 +lon_0={} +lat_0={}".format(*self.lon_lat)

    def centres(self, frame):
        """East and north of the features of a layer."""
        return frame.to_crs(self.crs).centroid.get_coordinates().to_numpy()


@dataclass(frozen=True)
class Shot:
    east: float = 0
    north: float = 0
    height: float = 60
    yaw: float = 0
    pitch: float = -90
    roll: float = 0
    taken: datetime = NOON

    def landings(self, ground, pixels, size, focal_px):
        """East and north of the ground at (..., 2) pixels."""
        right, down = np.moveaxis((pixels - np.divide(size, 2)) / focal_px, -1, 0)
        turn = Rotation.from_euler("ZYX", [self.yaw, self.pitch, self.roll], degrees=True)
        rays = np.stack([np.ones_like(right), right, down], axis=-1) @ turn.as_matrix().T
        north, east, drop = np.moveaxis(rays, -1, 0)
        up = 0
        for _ in range(12):
            reach = (self.height - up) / drop.clip(min=0.01)
            landing = (self.east + east * reach, self.north + north * reach)
            up = ground.relief(*landing)
        return np.stack(landing, axis=-1)


def lawnmower(lines, per_line, side_m, forward_m, height=60, seed=0):
    """Lines east and west around the origin, flown a little unsteadily."""
    random, shots = np.random.default_rng(seed), []
    for line in range(lines):
        for step in range(per_line):
            way = -1 if line % 2 else 1
            east, north = way * (step - (per_line - 1) / 2), line - (lines - 1) / 2
            pose = np.array([east * forward_m, north * side_m, height, 90 * way, -90, 0])
            pose += random.normal(0, [0.5, 0.5, 0.3, 3, 0.5, 0.5])
            shots.append(Shot(*pose, NOON + timedelta(seconds=2 * len(shots))))
    return shots


def as_tagged(shots, gps_m=1.5, wrong_yaws=0.15, seed=0):
    """What a consumer drone would record: noise on everything, and some yaws off by any angle."""
    random, tagged = np.random.default_rng(seed), []
    for index, shot in enumerate(shots):
        drift = gps_m / 3 * np.array([np.sin(index / 40), np.cos(index / 55)])
        east, north = np.add((shot.east, shot.north), drift + random.normal(0, gps_m, 2))
        yaw = shot.yaw + random.normal(0, 2)
        if random.random() < wrong_yaws:
            yaw += random.choice([180, random.uniform(30, 330)])
        height = shot.height + random.normal(0, 0.5)
        tagged.append(
            replace(shot, east=east, north=north, height=height, yaw=yaw, pitch=-90, roll=0)
        )
    return tagged


def dji_xmp(shot):
    return {
        "drone-dji:RelativeAltitude": f"{shot.height:+.2f}",
        "drone-dji:GimbalYawDegree": f"{shot.yaw:+.2f}",
        "drone-dji:GimbalPitchDegree": f"{shot.pitch:+.2f}",
        "drone-dji:GimbalRollDegree": f"{shot.roll:+.2f}",
    }


def fly(folder, ground, shots, tagged=None, size=(800, 600), leave_out=(), xmp_of=None):
    """Write a photo for each shot, through a 24 mm lens, with the tags of `tagged`.

    `xmp_of` gives the XMP for a tagged shot, in place of DJI's.
    """
    folder.mkdir(parents=True, exist_ok=True)
    to_degrees = Transformer.from_crs(ground.crs, 4326, always_xy=True)

    def take(index):
        tags = (tagged or shots)[index]
        xmp = (xmp_of or dji_xmp)(tags)
        return write_photo(
            folder / f"DJI_{index:04}.JPG",
            _render(ground, shots[index], size),
            to_degrees.transform(tags.east, tags.north),
            {name: value for name, value in xmp.items() if not any(w in name for w in leave_out)},
            FocalLengthIn35mmFilm=24,
            DateTimeOriginal=tags.taken.strftime("%Y:%m:%d %H:%M:%S"),
        )

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(take, range(len(shots))))


def focal_px(size):
    return 24 / 34.6 * size[0]


def write_photo(path, picture, lon_lat=None, xmp=None, gps_status=None, **exif_tags):
    """A JPEG with a GPS position, XMP attributes or elements, and EXIF tags by name."""
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Simulated"
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[k]: v for k, v in exif_tags.items()})
    if lon_lat:
        lon, lat = ((abs(x) // 1, abs(x) * 60 % 60 // 1, abs(x) * 3600 % 60) for x in lon_lat)
        east, north = "EW"[lon_lat[0] < 0], "NS"[lon_lat[1] < 0]
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: north, 2: lat, 3: east, 4: lon, 6: 412.0})
    if gps_status:
        exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSStatus] = gps_status
    if not isinstance(xmp, str):
        attributes = " ".join(f'{name}="{value}"' for name, value in (xmp or {}).items())
        xmp = f"<rdf:Description {attributes}/>"
    packet = f"http://ns.adobe.com/xap/1.0/\0{xmp}".encode()
    headers = (b"\xff\xe1" + struct.pack(">H", len(b) + 2) + b for b in (exif.tobytes(), packet))
    jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jpeg[:2] + b"".join(headers) + jpeg[2:])
    return path


def _render(ground, shot, size):
    """Rays are traced on a coarse grid, and the picture is drawn no finer than the ground's."""
    shrink = max(int(ground.pixel_m / (shot.height / focal_px(size))), 1)
    width, height = size[0] // shrink, size[1] // shrink
    cols, rows = ((np.arange(-1, -(-n // 8) + 1) + 0.5) * 8 * shrink for n in (width, height))
    landings = shot.landings(ground, np.stack(np.meshgrid(cols, rows), -1), size, focal_px(size))
    middle = np.array(ground.picture.shape[1::-1]) / 2 - 0.5
    coarse = (landings * (1, -1) / ground.pixel_m + middle).astype(np.float32)
    places = cv2.resize(coarse, None, fx=8, fy=8)[8 : 8 + height, 8 : 8 + width]
    picture = cv2.resize(cv2.remap(ground.picture, places, None, cv2.INTER_LINEAR), size)
    return cv2.addWeighted(picture, 1, _grain(size), 1, -8)


@cache
def _grain(size):
    """Sensor noise, without which the files would be small and unfairly quick to decode."""
    grey = np.random.default_rng(0).integers(0, 17, size[::-1], np.uint8)
    return cv2.merge([grey] * 3)
