"""From the files, folders and URLs that a user names to a list of images."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from geodet.errors import InputError
from geodet.imagery.files import visible_files
from geodet.imagery.raster import is_url
from geodet.vector.preview import is_preview

MAX_FILES = 200_000
# VRTs and GeoPackages in a folder mostly repeat the files beside them, or hold vectors.
_IMAGE_SUFFIXES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".webp", ".bmp", ".mbtiles")
_NAMED_ONLY_SUFFIXES = (".vrt",)
_ELEVATION_WORDS = {"dsm", "dtm", "dem", "chm"}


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
    inputs = [
        Input(str(path), path.relative_to(folder).as_posix(), _reason_to_skip(path))
        for path in visible_files(folder)
        if path.suffix.lower() in _IMAGE_SUFFIXES + _NAMED_ONLY_SUFFIXES
    ]
    if all(each.skip for each in inputs):
        skipped = f" {inputs[0].name} is {inputs[0].skip}." if inputs else ""
        raise InputError(f"{folder} holds no images to search.{skipped}")
    return inputs


def _reason_to_skip(path: Path) -> str | None:
    if path.suffix.lower() in _NAMED_ONLY_SUFFIXES:
        return "a virtual raster, which is read only when named"
    if _ELEVATION_WORDS & set(path.stem.lower().replace("-", "_").split("_")[-1:]):
        return "an elevation model"
    if is_preview(path):
        return "a preview by geodet"
    return None
