"""From the files, folders and URLs that a user names to a list of images."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from geodet.drawing.preview import is_preview
from geodet.errors import InputError
from geodet.imagery.raster import is_url
from geodet.sources.folders import visible_files

MAX_FILES = 200_000
# VRTs and GeoPackages in a folder mostly repeat the files beside them, or hold vectors.
_IMAGE_SUFFIXES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".webp", ".bmp", ".mbtiles")
_LEFT_OUT = {
    ".vrt": "a virtual raster, which is read only when named",
    ".dng": "a raw photo",
    ".mp4": "a video",
    ".mov": "a video",
}
_ELEVATION_WORDS = {"dsm", "dtm", "dem", "chm"}
# A camera with several lenses writes a file for each: the shot's number, then the lens.
_SHOT = re.compile(r".*_(\d{4})(?:_([A-Z]|MS_[A-Z]+|GRE|RED|REG|NIR))?", re.IGNORECASE)
_MAIN_LENSES = ("", "W", "V", "D")


@dataclass(frozen=True)
class Input:
    path: str
    name: str
    """Its `source` in results: the path below the folder that was given, or the file name."""
    skip: str | None = None
    """Why it is left out, if it is."""


def find_inputs(sources: Iterable[str | Path]) -> list[Input]:
    """Each image once. A file that is named outright is never skipped."""
    inputs: dict[str, Input] = {}
    for source in sources:
        if is_url(source):
            inputs[str(source)] = Input(str(source), unquote(Path(urlsplit(str(source)).path).name))
        elif (path := Path(source)).is_dir():
            for each in _in_folder(path):
                inputs.setdefault(os.path.realpath(each.path), each)
        else:
            inputs[os.path.realpath(path)] = Input(str(path), path.name)
    if not inputs:
        raise InputError("No source was given.")
    if len(inputs) > MAX_FILES:
        raise InputError(f"That is {len(inputs):,} images, past the limit of {MAX_FILES:,} a run.")
    return list(inputs.values())


def _in_folder(folder: Path) -> list[Input]:
    known = (*_IMAGE_SUFFIXES, *_LEFT_OUT)
    paths = [path for path in visible_files(folder) if path.suffix.lower() in known]
    shots = {_shot(path) for path in paths if path.suffix.lower() in _IMAGE_SUFFIXES}
    inputs = [
        Input(str(path), path.relative_to(folder).as_posix(), _reason_to_skip(path, shots))
        for path in paths
    ]
    if all(each.skip for each in inputs):
        skipped = f" {inputs[0].name} is {inputs[0].skip}." if inputs else ""
        raise InputError(f"{folder} holds no images to search.{skipped}")
    return inputs


def _shot(path: Path) -> tuple[Path, str, str]:
    """The folder, number and lens of a camera's file; blanks for any other."""
    parts = _SHOT.fullmatch(path.stem)
    return (path.parent, parts[1], (parts[2] or "").upper()) if parts else (path.parent, "", "")


def _reason_to_skip(path: Path, shots: set[tuple[Path, str, str]]) -> str | None:
    if path.suffix.lower() in _LEFT_OUT:
        return _LEFT_OUT[path.suffix.lower()]
    folder, number, lens = _shot(path)
    if lens == "T":
        return "a thermal photo"
    if len(lens) > 1:
        return "one band of a multispectral photo"
    if lens == "Z" and any((folder, number, main) in shots for main in _MAIN_LENSES):
        return "the zoom twin of a wide photo"
    if _ELEVATION_WORDS & set(path.stem.lower().replace("-", "_").split("_")[-1:]):
        return "an elevation model"
    if is_preview(path):
        return "a preview by geodet"
    return None
