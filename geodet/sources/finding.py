"""From the files, folders and URLs that a user names to a list of images."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

from geodet.errors import InputError
from geodet.imagery.raster import is_url
from geodet.sources.folders import IMAGE_SUFFIXES, visible_files
from geodet.sources.objects import ImageObject, is_image_object, source_of
from geodet.sources.source import ReadOptions, Source

MAX_FILES = 200_000
PREVIEW_MARK = "geodet preview"
"""What a PNG that geodet drew says near its start."""
_LEFT_OUT = {
    ".vrt": "a virtual raster, which is read only when named",
    ".dng": "a raw photo",
    ".mp4": "a video",
    ".mov": "a video",
}
_ELEVATION_WORDS = {"dsm", "dtm", "dem", "chm"}
# A camera with several lenses writes a file for each: the shot's number, then the lens.
_SHOT = re.compile(r"DJI_(?:\d{14}_)?(\d{4})(?:_([A-Z]))?", re.IGNORECASE)
_MAIN_LENSES = ("", "W", "V", "D")


SourceLike: TypeAlias = "str | Path | ImageObject"


@dataclass(frozen=True)
class Skipped:
    """A file that is left out of a search."""

    source: Source
    reason: str


def find_sources(
    given: "SourceLike | Iterable[SourceLike]", options: ReadOptions
) -> list[Source | Skipped]:
    """Each image once, in order. A file that is named outright is never skipped."""
    several = isinstance(given, Iterable) and not (isinstance(given, str) or is_image_object(given))
    items: list[Any] = list(given) if several else [given]  # type: ignore[arg-type]
    found: dict[str, Source | Skipped] = {}
    for number, item in enumerate(items, 1):
        if not isinstance(item, str | os.PathLike):
            source = source_of(item, f"image {number}" if several else "image")
            found[f"{number}"] = replace(source, options=options)
        elif is_url(url := str(item)):
            found[url] = Source(url, unquote(Path(urlsplit(url).path).name), options)
        elif (path := Path(item)).is_dir():
            for file, entry in _in_folder(path, options).items():
                found.setdefault(os.path.realpath(file), entry)
        else:
            found[os.path.realpath(path)] = Source(str(path), path.name, options)
    if not found:
        raise InputError("No source was given.")
    if len(found) > MAX_FILES:
        raise InputError(f"That is {len(found):,} images, past the limit of {MAX_FILES:,} a run.")
    return list(found.values())


def _in_folder(folder: Path, options: ReadOptions) -> dict[Path, Source | Skipped]:
    known = (*IMAGE_SUFFIXES, *_LEFT_OUT)
    paths = [path for path in visible_files(folder) if path.suffix.lower() in known]
    shots = {_shot(path) for path in paths if path.suffix.lower() in IMAGE_SUFFIXES}
    found: dict[Path, Source | Skipped] = {}
    for path in paths:
        source = Source(str(path), path.relative_to(folder).as_posix(), options)
        why = _reason_to_skip(path, shots)
        found[path] = Skipped(source, why) if why else source
    skipped = [entry for entry in found.values() if isinstance(entry, Skipped)]
    if len(skipped) == len(found):
        example = f" {skipped[0].source.name} is {skipped[0].reason}." if skipped else ""
        raise InputError(f"{folder} holds no images to search.{example}")
    return found


def _shot(path: Path) -> tuple[Path, str, str]:
    """The folder, number and lens of a camera's file; blanks for any other."""
    parts = _SHOT.fullmatch(path.stem)
    return (path.parent, parts[1], (parts[2] or "").upper()) if parts else (path.parent, "", "")


def _reason_to_skip(path: Path, shots: set[tuple[Path, str, str]]) -> str | None:
    if path.suffix.lower() in _LEFT_OUT:
        return _LEFT_OUT[path.suffix.lower()]
    folder, number, lens = _shot(path)
    if lens == "Z" and any((folder, number, main) in shots for main in _MAIN_LENSES):
        return "the zoom twin of a wide photo"
    if _ELEVATION_WORDS & set(path.stem.lower().replace("-", "_").split("_")[-1:]):
        return "an elevation model"
    if _is_preview(path):
        return "a preview by geodet"
    from geodet.photos.spectrum import why_not_colour  # a single raster needs nothing of photos

    return why_not_colour(path) if path.is_file() else None


def _is_preview(path: Path) -> bool:
    if path.suffix.lower() != ".png" or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return PREVIEW_MARK.encode() in file.read(128)
    except OSError:
        return False  # reading it as imagery will report why
