"""The EXIF and XMP tags of a JPEG or TIFF, by name."""

import math
import re
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

from PIL import ExifTags, Image

from geodet.imagery.jpeg import open_jpeg
from geodet.photos.xmp import parse_xmp

_TIFF_HEADERS = (b"II*\0", b"MM\0*")
_GDAL_METADATA = 42112
_GDAL_ITEM = re.compile(r'<Item name="EXIF_(\w+)">([^<]*)')
_GDAL_NAMES = {"PixelXDimension": "ExifImageWidth", "PixelYDimension": "ExifImageHeight"}

# Tags that cannot be read are simply missing.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


@dataclass(frozen=True)
class Tags:
    """EXIF's go by their plain names, and XMP's with their prefix. Case does not matter."""

    values: dict[str, Any]

    @classmethod
    def of(cls, path: str) -> Self:
        """Tags that cannot be read are missing. Whether the pixels can is for their reader."""
        values: dict[str, Any] = {}
        faults = (OSError, SyntaxError, TypeError, ValueError, AssertionError, struct.error)
        with suppress(*faults), Path(path).open("rb") as file:
            read = _read_tiff if file.read(4) in _TIFF_HEADERS else _read_jpeg
            file.seek(0)
            read(file, values)
        return cls({name.lower(): value for name, value in values.items()})

    def text(self, name: str) -> str:
        return _text(self.values.get(name.lower(), ""))

    def numbers(self, name: str) -> list[float]:
        """Empty unless they are all finite. A date and semicolon before them is left out."""
        value = self.values.get(name.lower(), ())
        if isinstance(value, str):
            value = value.rpartition(";")[2].replace(",", " ").split()
        try:
            numbers = list(map(_number, value if isinstance(value, tuple | list) else [value]))
        except (TypeError, ValueError, ZeroDivisionError):
            return []
        return numbers if all(map(math.isfinite, numbers)) else []

    def number(self, *names: str, above: float = -math.inf) -> float | None:
        """The first of these tags that holds a number greater than `above`."""
        return next((n for name in names for n in self.numbers(name)[:1] if n > above), None)


def _read_jpeg(file: BinaryIO, values: dict[str, Any]) -> None:
    with open_jpeg(file) as image:
        values |= parse_xmp(_text(image.info.get("xmp", "")))
        _read_exif(image.getexif(), values)
        values["ImageWidth"], values["ImageLength"] = image.size
        if any(segment.startswith(b"FLIR\0") for _, segment in image.applist):
            values["RawThermalImage"] = "FLIR"


def _read_tiff(file: BinaryIO, values: dict[str, Any]) -> None:
    """Only the directories are read, so any layout of pixels will do."""
    exif = Image.Exif()
    exif.load_from_fp(file)
    values |= parse_xmp(_text(exif.get(ExifTags.Base.XMLPacket, "")))
    # GDAL keeps the tags of a JPEG that it has converted as text, with numbers in parentheses.
    for name, value in _GDAL_ITEM.findall(_text(exif.get(_GDAL_METADATA, ""))):
        values[_GDAL_NAMES.get(name, name)] = re.sub("[()]", "", value)
    _read_exif(exif, values)


def _read_exif(exif: Image.Exif, values: dict[str, Any]) -> None:
    for tags, names in (
        (exif, ExifTags.TAGS),
        (exif.get_ifd(ExifTags.IFD.Exif), ExifTags.TAGS),
        (exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPSTAGS),
    ):
        values |= {names[key]: tags[key] for key in tags if key in names}


def _text(value: Any) -> str:
    if isinstance(value, tuple) and len(value) == 1:
        value = value[0]
    text = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
    return text.strip("\0 \r\n\t")


def _number(value: Any) -> float:
    if isinstance(value, str) and "/" in value:  # XMP's form of a rational
        top, bottom = value.split("/")
        return float(top) / float(bottom)
    return float(value)
