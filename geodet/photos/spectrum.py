"""Telling thermal and multispectral photos from colour ones."""

import re
from pathlib import Path

from geodet.photos.tags import Tags

THERMAL = "a thermal photo"
ONE_BAND = "one band of a multispectral photo"
_BAND_NAMES = ("Camera:BandName", "drone-dji:BandName", "FLIR:BandName")
_THERMAL_WORDS = re.compile("lwir|thermal|infraredcamera|whitehot|blackhot|ironred", re.IGNORECASE)
_ONE_BAND_NAME = re.compile(r"(?!rgb|redgreenblue)[a-z][\w -]*", re.IGNORECASE)
_THERMAL_SENSORS_PX = {(320, 256), (336, 256), (640, 512), (1280, 1024)}
_DJI_NAME = re.compile(r"DJI_(?:\d{14}_)?\d{4}_(?:(?P<thermal>T)|MS_[A-Z]+)", re.IGNORECASE)
_BAND_IN_NAME = re.compile(r".*_\d+_(?:GRE|GRN|RED|REG|NIR)")


def why_not_colour(path: str | Path) -> str | None:
    """THERMAL or ONE_BAND for such a camera's file, and None for any other file.

    Only the file's header is read.
    """
    tags = Tags.of(str(path))
    band = next(filter(None, map(tags.text, _BAND_NAMES)), "")
    source = tags.text("drone-dji:ImageSource") or tags.text("drone:ImageSource")
    if _is_thermal(tags, band, source):
        return THERMAL
    bands = tags.number("SamplesPerPixel")
    if source.upper().startswith("MS_") or _ONE_BAND_NAME.fullmatch(band):
        return ONE_BAND
    if bands == 1 and (band or (tags.text("Make") and tags.number("BitsPerSample", above=8))):
        return ONE_BAND
    # Older firmware does not name the lens in the tags, and editors strip them.
    if not source and (named := _DJI_NAME.fullmatch(Path(path).stem)):
        return THERMAL if named["thermal"] else ONE_BAND
    if tags.text("Make") and _BAND_IN_NAME.fullmatch(Path(path).stem):
        return ONE_BAND
    return None


def _is_thermal(tags: Tags, band: str, source: str) -> bool:
    if tags.text("RawThermalImage") or any(map(_THERMAL_WORDS.fullmatch, (band, source))):
        return True
    if source or band or not tags.text("Make"):
        return False
    size = (tags.number("ImageWidth"), tags.number("ImageLength"))
    palette = _THERMAL_WORDS.fullmatch(tags.text("ImageDescription"))  # DJI names it there
    unedited = tags.number("ExifImageWidth") in (None, size[0])
    return bool(palette) or (size in _THERMAL_SENSORS_PX and unedited)
