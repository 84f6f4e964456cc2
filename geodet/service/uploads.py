"""From a stranger's bytes to a file that is safe to search."""

import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import RequestEntityTooLarge, UnsupportedMediaType

from geodet.errors import InputError, reason
from geodet.service.limits import Limits
from geodet.sources.source import ReadOptions, Source

DRIVERS = ("GTiff", "JPEG", "PNG", "WEBP")
"""Formats that hold their own pixels. GDAL goes by content, so a VRT named .tif is refused."""
_MAX_BANDS = 16
_MAX_BLOCK_MEGABYTES = 256
_STORED_NAME = "geodet-upload"


@contextmanager
def received(upload: FileStorage, reading: ReadOptions, limits: Limits) -> Iterator[Source]:
    """The upload, in a folder that is deleted on leaving. Errors name it as the client did."""
    name = _display_name(upload.filename or "")
    with tempfile.TemporaryDirectory(prefix="geodet-") as folder:
        upload.save(path := Path(folder, _STORED_NAME), buffer_size=1 << 20)
        try:
            _check(path, name, limits)
            yield Source(str(path), name, reading)
        except InputError as error:
            ours = f"{re.escape(str(path))}|{_STORED_NAME}"
            raise InputError(
                re.sub(ours, lambda _: name, error.template), *error.options
            ) from error


def _display_name(filename: str) -> str:
    """Only ever a label, which also goes into the log."""
    last = filename.replace("\\", "/").rpartition("/")[2]
    return "".join(filter(str.isprintable, last))[-200:] or "image"


def _check(path: Path, name: str, limits: Limits) -> None:
    """Go by the header alone, since a small file can unpack to any size."""
    try:
        with (
            # Reading the CRS would leave a PROJ database open in each of the server's threads.
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_GEOREF_SOURCES="NONE"),
            DatasetReader(str(path), driver=DRIVERS, sharing=False) as dataset,
        ):
            # GDAL would open whatever file or URL this names, with any driver.
            if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") is not None:
                raise InputError(f"{name} refers to another file for its overviews.")
            _check_size(dataset, name, limits)
    except (RasterioError, CPLE_BaseError, UnicodeError) as error:
        if "not recognized as" in str(error):
            raise UnsupportedMediaType(f"{name} is not a TIFF, JPEG, PNG or WebP image.") from error
        raise InputError(f"{name} is damaged or incomplete: {reason(error)}.") from error


def _check_size(dataset: DatasetReader, name: str, limits: Limits) -> None:
    if dataset.width * dataset.height > limits.megapixels * 10**6:
        raise RequestEntityTooLarge(
            f"{name} is {dataset.width:,} x {dataset.height:,} px, past the limit of "
            f"{limits.megapixels:,} megapixels. Use geodet detect."
        )
    if dataset.count > _MAX_BANDS:
        raise RequestEntityTooLarge(
            f"{name} has {dataset.count:,} bands, past the limit of {_MAX_BANDS}."
        )
    if dataset.dtypes[0].startswith("complex"):
        return  # no picture, which the search says in its own words
    pixel_bytes = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
    if math.prod(dataset.block_shapes[0]) * pixel_bytes > _MAX_BLOCK_MEGABYTES * 10**6:
        raise RequestEntityTooLarge(
            f"{name} is stored in blocks past the limit of {_MAX_BLOCK_MEGABYTES} MB. "
            "Save it as a tiled GeoTIFF."
        )
