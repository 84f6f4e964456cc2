"""YOLO: a text file an image, with a normalised box or polygon a line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from geodet.boxes import Boxes
from geodet.errors import InputError, reason
from geodet.labels.dataset import Scene, split_named
from geodet.labels.images import LabelCollector, Reading, read_text, split_of
from geodet.sources.folders import images_under

_NAME_FILES = ("classes.txt", "labels/classes.txt", "obj.names", "classes.names")
_MAX_COORDINATE = 1.5


def read_yolo(root: Path, labels: Path | None, reading: Reading) -> list[Scene]:
    """`root` is the data set's folder or its YAML file; `labels`, a folder of label files."""
    config_path = root if root.is_file() else None
    root = root.parent if config_path else root
    config_path, config = _config(config_path, root)
    names = _names(config, [*([labels] if labels else []), root, root / "images", root.parent])
    listed = config_path is not None and config_path.parent == root
    images: dict[Path, str | None] = dict(_listed_images(config, root)) if listed else {}
    images = images or {path: split_of(path, root) for path in images_under(root)}

    class_ids = {str(index): name for index, name in (names or {}).items()}
    scenes, found_any = [], False
    for image, split in images.items():
        collector = LabelCollector(image, reading)
        if file := _label_file(image, labels):
            found_any = True
            for number, line in enumerate(read_text(file).splitlines(), 1):
                if fields := line.partition("#")[0].split():
                    _add_row(collector, f"{file}:{number}", fields, names)
        scenes.append(collector.scene(split, class_ids=class_ids))
    if not found_any:
        raise InputError(
            f"Found no YOLO, COCO or VOC labels for {root}. Point to them with $labels.", "labels"
        )
    return scenes


def _add_row(
    collector: LabelCollector, where: str, fields: list[str], names: dict[int, str] | None
) -> None:
    try:
        index, *values = map(float, fields)
    except ValueError:
        row = " ".join(fields)
        raise InputError(
            f"{where}: expected numbers with decimal points, apart by spaces, not {row!r:.80}."
        ) from None
    if len(values) % 2 and len(values) >= 5:
        values.pop()  # a confidence, as in labels saved from predictions
    if len(values) < 4:
        raise InputError(f"{where}: expected a class and at least 4 numbers, found {len(values)}.")
    if not index.is_integer() or index < 0 or (names is not None and index not in names):
        known = f" Its names cover 0 to {max(names)}." if names else ""
        raise InputError(f"{where}: {fields[0]} is not a class of this data set.{known}")
    if max(values) > _MAX_COORDINATE:
        raise InputError(f"{where}: {max(values):g} is not a fraction of the image, from 0 to 1.")
    points = (
        Boxes.from_centres(values[:2], values[2:]).bounds if len(values) == 4 else np.array(values)
    )
    name = names[int(index)] if names else f"class {index:.0f}"
    collector.add(where, name, (points.reshape(-1, 2) * collector.size).ravel())


def _config(given: Path | None, root: Path) -> tuple[Path | None, dict[str, Any]]:
    """The YAML file that names the classes: here, or above one split's folder."""
    nearby = (path for folder in (root, root.resolve().parent) for path in folder.glob("*.y*ml"))
    for path in [given] if given else nearby:
        try:  # BaseLoader keeps a class called "no" or "1.10" as written
            config = yaml.load(read_text(path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {reason(error)}.") from error
        if isinstance(config, dict) and "names" in config:
            return path, config
    return None, {}


def _names(config: dict[str, Any], folders: list[Path]) -> dict[int, str] | None:
    names = config.get("names")
    if isinstance(names, dict) and all(key.isdecimal() for key in names):
        return {int(key): str(name) for key, name in names.items()}
    if isinstance(names, list):
        return dict(enumerate(map(str, names)))
    if names is not None:
        raise InputError(f"`names` must be a list, or a map from numbers, not {names!r:.80}.")
    for path in (folder / name for folder in folders for name in _NAME_FILES):
        if path.is_file():
            return dict(enumerate(filter(str.strip, read_text(path).splitlines())))
    return None


def _listed_images(config: dict[str, Any], root: Path) -> Iterator[tuple[Path, str]]:
    """Images by the YAML's keys. An image under two keys ends in the last: training."""
    for wanted in ("test", "valid", "train"):
        for key, value in config.items():
            if split_named(key) != wanted or not value:
                continue
            for entry in value if isinstance(value, list) else [value]:
                if (place := _locate(entry, root)) is None:
                    continue
                if place.is_dir():
                    yield from ((image, wanted) for image in images_under(place))
                else:
                    lines = filter(None, map(str.strip, read_text(place).splitlines()))
                    yield from ((found, wanted) for x in lines if (found := _locate(x, root)))


def _locate(entry: str, root: Path) -> Path | None:
    """Exports hold paths from another machine, or one level off: try ever shorter tails."""
    parts = [part for part in entry.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    for start in range(len(parts)):
        for spelling in ({}, {"val": "valid"}, {"valid": "val"}):
            path = root.joinpath(*(spelling.get(part, part) for part in parts[start:]))
            if path.exists():
                return path
    return Path(entry) if Path(entry).is_absolute() and Path(entry).exists() else None


def _label_file(image: Path, labels: Path | None) -> Path | None:
    folders = [labels] if labels else [image.parent]
    parts = image.absolute().parent.parts
    for depth in reversed(range(len(parts))):
        if parts[depth].lower() == "images":
            below = parts[depth + 1 :]
            folders.insert(0, Path(labels or Path(*parts[:depth], "labels"), *below))
            break
    files = (folder / f"{image.stem}.txt" for folder in folders)
    return next((file for file in files if file.is_file()), None)
