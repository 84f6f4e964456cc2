"""Which of the pictures in a folder are not imagery to search, and why."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from geodet.files import why_unreadable
from geodet.photos.spectrum import why_not_colour
from geodet.photos.tags import Tags
from geodet.sources.folders import IMAGE_SUFFIXES
from geodet.sources.source import PREVIEW_MARK

_LEFT_OUT = {
    ".vrt": "a virtual raster, which is read only when named",
    **dict.fromkeys((".dng", ".arw", ".cr2", ".cr3", ".nef", ".iiq"), "a raw photo"),
    **dict.fromkeys((".mp4", ".mov", ".avi", ".mkv"), "a video"),
}
_UNSUPPORTED = (".ecw", ".sid", ".heic")
"""Imagery that GDAL's usual builds cannot read. It fails by name, unless it has a twin."""
_MEASUREMENTS = "an elevation model or an index map"
_MEASUREMENT_WORDS = re.compile(r"(?:n|gsd)?dsm|dtm|chm|hillshade|ndvi|ndre")
_IMAGERY_WORDS = re.compile(r"ortho.*|.*mosaic|rgb")
# Of OpenDroneMap, Pix4D and DJI Terra: copies of the photos, textures, reports and previews.
_WORKING_FOLDER = re.compile(
    r"opensfm|submodels|odm_(dem|georeferencing|meshing|report|texturing\w*)|undistort\w*"
    r"|1_initial|2_densification|1_dsm|4_index|project_data|terra_(obj|b3dms|osgbs|ply)",
    re.IGNORECASE,
)
_WORKING_FILE = re.compile(r"odm_orthophoto[._](original|render|cut|feathered)")
_WEB_TILE = re.compile(r"(?:^|/)([12]?\d)/([1-9]\d*)/([1-9]\d*)\.\w+$")
# A camera with several lenses writes a file for each: the shot's number, then the lens.
_SHOT = re.compile(r"DJI_(?:\d{14}_)?(\d{4})(?:_([A-Z]))?", re.IGNORECASE)
_MAIN_LENSES = ("", "W", "V", "D")
_UNSIGNED = 1  # TIFF's SampleFormat


def reasons_to_skip(folder: Path, files: Sequence[Path]) -> dict[Path, str | None]:
    """For each picture or video among the files below a folder: why to leave it out, or None."""
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES or _holds_tiles(path)]
    shots, stems = set(map(_shot, images)), {path.with_suffix("") for path in images}
    reasons = {path: _by_name(path, folder, shots) or _by_content(path) for path in images}
    # One band of signed or floating numbers is grey imagery only if there is nothing else.
    grids = [path for path in images if not reasons[path] and _is_grid_of_numbers(path)]
    if len(grids) < sum(why is None for why in reasons.values()):
        reasons |= dict.fromkeys(grids, _MEASUREMENTS)
    for path in files:
        if path.suffix.lower() in _LEFT_OUT:
            reasons[path] = _LEFT_OUT[path.suffix.lower()]
        elif path.suffix.lower() in _UNSUPPORTED:
            reasons[path] = "a copy in another format" if path.with_suffix("") in stems else None
    return reasons


def _by_name(path: Path, folder: Path, shots: set[tuple[Path, str, str]]) -> str | None:
    below = path.relative_to(folder)
    if any(map(_WORKING_FOLDER.fullmatch, below.parent.parts)) or _WORKING_FILE.match(path.name):
        return "a working file of a photogrammetry program"
    if tile := _WEB_TILE.search(below.as_posix()):
        zoom, column, row = map(int, tile.groups())
        if column > 31 and max(column, row) < 2**zoom:  # unlike folders of months and days
            return "a tile of a web map"
    parent, number, lens = _shot(path)
    if lens == "Z" and any((parent, number, main) in shots for main in _MAIN_LENSES):
        return "the zoom twin of a wide photo"
    words = re.findall("[a-z]+", path.stem.lower())
    named = any(map(_MEASUREMENT_WORDS.fullmatch, words))
    if words[-1:] in (["dem"], ["dsm"], ["dtm"], ["ndvi"]):
        return _MEASUREMENTS
    return _MEASUREMENTS if named and not any(map(_IMAGERY_WORDS.fullmatch, words)) else None


def _by_content(path: Path) -> str | None:
    if why_unreadable(path):
        return None  # searching it will report why
    if path.suffix.lower() == ".png":
        with path.open("rb") as file:
            return "a preview by geodet" if PREVIEW_MARK.encode() in file.read(128) else None
    return why_not_colour(path)


def _is_grid_of_numbers(path: Path) -> bool:
    if path.suffix.lower() not in (".tif", ".tiff") or why_unreadable(path):
        return False
    tags = Tags.of(str(path))
    bands, kind = tags.number("SamplesPerPixel") or 1, tags.number("SampleFormat") or _UNSIGNED
    return bands < 3 and kind != _UNSIGNED


def _holds_tiles(path: Path) -> bool:
    """Whether it is a GeoPackage with imagery. Most hold only vectors, as results do."""
    if path.suffix.lower() != ".gpkg" or why_unreadable(path):
        return False
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as file:
            query = "SELECT 1 FROM gpkg_contents WHERE data_type = 'tiles'"
            return bool(file.execute(query).fetchone())
    except sqlite3.Error:
        return False


def _shot(path: Path) -> tuple[Path, str, str]:
    """The folder, number and lens of a camera's file; blanks for any other."""
    parts = _SHOT.fullmatch(path.stem)
    return (path.parent, parts[1], (parts[2] or "").upper()) if parts else (path.parent, "", "")
