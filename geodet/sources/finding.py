"""From the files, folders and URLs that a user names to a list of images."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

from geodet.errors import InputError
from geodet.imagery.raster import is_url
from geodet.sources.folders import visible_files
from geodet.sources.objects import ImageObject, is_image_object, source_of
from geodet.sources.source import ReadOptions, Source

MAX_FILES = 200_000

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
        elif os.path.isdir(path := Path(item)):  # noqa: PTH112  (`Path`'s may raise)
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
    from geodet.sources.skipping import reasons_to_skip  # a single raster needs nothing of photos

    unreadable: list[Path] = []
    reasons = reasons_to_skip(folder, visible_files(folder, unreadable.append))
    found: dict[Path, Source | Skipped] = {}
    # A folder that cannot be read is a source that will fail, as it may hold imagery.
    for path, why in sorted((reasons | dict.fromkeys(unreadable)).items()):
        source = Source(str(path), path.relative_to(folder).as_posix(), options)
        found[path] = Skipped(source, why) if why else source
    skipped = [entry for entry in found.values() if isinstance(entry, Skipped)]
    if len(skipped) == len(found):
        example = f" {skipped[0].source.name} is {skipped[0].reason}." if skipped else ""
        raise InputError(f"{folder} holds no images to search.{example}")
    return found
