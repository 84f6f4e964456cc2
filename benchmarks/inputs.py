"""Benchmark inputs, made once from the real orthomosaics by resizing and repeating them."""

import cv2
import numpy as np
import rasterio
from measure import DATA, WORK
from rasterio.transform import Affine
from rasterio.windows import Window

from geodet.files import replacing

MASHIKI, NAMIE, CAR_PARK = (
    DATA / f"orthos/{name}.tif" for name in ("mashiki", "namie", "mashiki_carpark")
)
MASHIKI_CM = 6.26
TOWN = Window(4096, 4096, 6144, 6144)
JPEG = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr"}
DEFLATE = {"tiled": True, "compress": "deflate", "zlevel": 1, "predictor": 2}


def picture(path=MASHIKI, window=TOWN, gsd_cm=MASHIKI_CM):
    """(3, rows, columns)"""
    with rasterio.open(path) as raster:
        pixels = raster.read(window=window)
    factor = MASHIKI_CM / gsd_cm
    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return np.stack([cv2.resize(b, None, fx=factor, fy=factor, interpolation=how) for b in pixels])


def write(path, pixels, gsd_cm, size=None, filled=None, overviews=(), east_px=0, **profile):
    """Repeat `pixels` over a raster of `size`, or over only its top-left `filled` part."""
    width, height = size or pixels.shape[:0:-1]
    metres = gsd_cm / 100
    profile |= {"width": width, "height": height, "count": len(pixels), "dtype": "uint8"}
    profile |= {"crs": "EPSG:32652", "bigtiff": "if_safer", "num_threads": "all_cpus"}
    profile["transform"] = Affine(metres, 0, 670_000 + east_px * metres, 0, -metres, 3_630_000)
    width, height = filled or (width, height)
    with (
        replacing(path, overwrite=True) as draft,
        rasterio.open(draft, "w", driver="GTiff", **profile) as raster,
    ):
        for top in range(0, height, 512):
            rows = pixels.take(np.arange(top, min(top + 512, height)), axis=1, mode="wrap")
            band = np.tile(rows, -(-width // rows.shape[2]))[..., :width]
            raster.write(band, window=Window(0, top, width, band.shape[1]))
        if overviews:
            raster.build_overviews(overviews, rasterio.enums.Resampling.average)


def with_alpha(pixels):
    return np.concatenate([pixels, np.where(pixels.any(0, keepdims=True), 255, 0).astype("uint8")])


def small_files(folder):
    folder.mkdir()
    town = picture(gsd_cm=12)
    for index in range(200):
        row, col = (index * step % (len(town[0]) - 512) for step in (331, 577))
        tile = town[:, row : row + 512, col : col + 512]
        write(folder / f"{index:03}.tif", tile, 12, east_px=600 * index, **JPEG)


def wide(path, **profile):
    strip = picture(window=Window(4096, 6400, 6144, 1920), gsd_cm=2)
    write(path, strip, 2, (60_000, 6000), **DEFLATE | profile)


_MAKERS = {
    "rgba_2.5cm.tif": lambda path: write(path, with_alpha(picture(gsd_cm=2.5)), 2.5, **DEFLATE),
    "striped_12cm.tif": lambda path: write(
        path, picture(gsd_cm=12), 12, (9000, 9000), compress="lzw"
    ),
    "mostly_empty.tif": lambda path: write(
        path, with_alpha(picture()), MASHIKI_CM, (16_384, 16_384), (16_384, 2048), **DEFLATE
    ),
    "packed.tif": lambda path: write(
        path, picture(CAR_PARK, None), MASHIKI_CM, (15_360, 13_824), overviews=(2, 4), **JPEG
    ),
    "small_files": small_files,
    "0.2_gigapixels.tif": lambda path: write(path, picture(), MASHIKI_CM, (14_142,) * 2, **JPEG),
    "2_gigapixels.tif": lambda path: write(path, picture(), MASHIKI_CM, (44_722,) * 2, **JPEG),
    "wide_tiled.tif": wide,
    "wide_striped.tif": lambda path: wide(path, tiled=False),
}


def made(name):
    if not (path := WORK / name).exists():
        _MAKERS[name](path)
    return path
