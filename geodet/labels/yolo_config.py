"""What a YOLO data set says beside its labels: the names of its classes, and its splits."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from geodet.errors import InputError, reason
from geodet.labels.dataset import split_named
from geodet.labels.export import Export
from geodet.labels.images import Reading, read_text, split_of
from geodet.sources.folders import images_under

Config = dict[str, Any]

_NAME_FILES = ("classes.txt", "labels/classes.txt", "obj.names", "classes.names", "_darknet.labels")


def read_config(export: Export) -> tuple[Path | None, Config]:
    """The YAML file that names the classes: here, with the labels, or above one split's folder."""
    folders = filter(None, (export.root, export.labels, export.root.resolve().parent))
    nearby = (path for folder in folders for path in sorted(folder.glob("*.y*ml")))
    for path in [export.config] if export.config else nearby:
        try:  # BaseLoader keeps a class called "no" or "1.10" as written
            config = yaml.load(read_text(path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {reason(error)}.") from error
        if isinstance(config, dict) and "names" in config:
            export.reading.files.append(path)
            return path, config
    return None, {}


def class_names(config: Config, folders: list[Path], reading: Reading) -> dict[int, str] | None:
    """From the YAML file, or else from a list of names in one of `folders`."""
    names = config.get("names")
    if isinstance(names, dict) and all(key.isdecimal() for key in names):
        return {int(key): str(name) for key, name in names.items()}
    if isinstance(names, list):
        return dict(enumerate(map(str, names)))
    if names is not None:
        raise InputError(f"`names` must be a list, or a map from numbers, not {names!r:.80}.")
    for path in (folder / name for folder in folders for name in _NAME_FILES):
        if path.is_file():
            reading.files.append(path)
            return dict(enumerate(filter(str.strip, read_text(path).splitlines())))
    return None


def listed_images(path: Path, config: Config, reading: Reading) -> Iterator[tuple[Path, str]]:
    """Images by the YAML's keys. An image under two keys ends in the last: training."""
    roots = [path.parent, path.parent / str(config.get("path", ""))]
    for split in ("test", "valid", "train"):
        for key, value in config.items():
            if split_named(key) != split or value in ("", "null", "~"):
                continue
            for entry in map(str, value if isinstance(value, list) else [value]):
                if (place := _locate(entry, roots)) is None:
                    reading.note(path, f"{key} lists {entry}, which is missing")
                else:
                    yield from ((image, split) for image in _images_at(place, roots, reading))


def _images_at(place: Path, roots: list[Path], reading: Reading) -> Iterator[Path]:
    """Those in a folder, or in a text file's list."""
    if place.is_dir():
        yield from images_under(place)
        return
    reading.files.append(place)
    for line in filter(None, map(str.strip, read_text(place).splitlines())):
        if image := _locate(line, roots):
            yield image
        else:
            reading.note(place, f"lists {line}, which is missing")


def _locate(entry: str, roots: list[Path]) -> Path | None:
    """Exports hold paths from another machine, or one level off: try ever shorter tails."""
    parts = [part for part in entry.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    # A missing valid/images must not be taken for the images/ of the training split.
    split = next(filter(None, map(split_named, reversed(parts[-3:]))), None)
    for root in roots:
        for start in range(max(len(parts), 1)):
            for spelling in ({}, {"val": "valid"}, {"valid": "val"}):
                path = root.joinpath(*(spelling.get(part, part) for part in parts[start:]))
                if path.exists() and (split is None or split_of(path / "_", root) == split):
                    return path
    return next((root / entry for root in roots if (root / entry).exists()), None)
