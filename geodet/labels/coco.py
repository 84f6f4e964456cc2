"""COCO: one JSON file of images, categories and annotations."""

import json
import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

from geodet.errors import InputError, reason
from geodet.labels.dataset import Problem, Scene, split_named
from geodet.labels.images import LabelCollector, Reading, read_text, split_of
from geodet.sources.folders import images_under


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from error


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document and "categories" in document


def read_coco(path: Path, document: Any, root: Path, reading: Reading) -> list[Scene]:
    """The images that the file lists, found beside it or anywhere under `root`."""
    try:
        return _read(path, document, root, reading)
    except KeyError as error:
        raise InputError(f"{path} is not valid COCO: an entry has no {error}.") from error
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not valid COCO: {reason(error)}.") from error


def _read(path: Path, document: Any, root: Path, reading: Reading) -> list[Scene]:
    names = {
        str(category["id"]): str(category["name"] or "") for category in document["categories"]
    }
    split = next(filter(None, map(split_named, re.split(r"[\W_]+", path.stem))), None)
    by_name = defaultdict(list)
    for file in images_under(root):
        by_name[file.name].append(file)

    collectors, ids = {}, {}
    for entry in document["images"]:
        given = PureWindowsPath(entry["file_name"])  # reads both kinds of slash
        near = [file for base in (path.parent, root) if (file := base / given.as_posix()).is_file()]
        matches = near[:1] or by_name[given.name]
        if len(matches) > 1:
            matches = [match for match in matches if split_of(match, root) == split]
        if len(matches) != 1:
            reading.problems.append(Problem(str(path), f"no single image {given.name}; left out"))
            continue
        key = str(entry["id"])
        if key in collectors:
            raise InputError(f"{path} gives the id {key} to two images.")
        collectors[key], ids[key] = LabelCollector(matches[0], reading), entry["id"]
        collectors[key].declare_size(
            float(entry.get("width") or 0), float(entry.get("height") or 0)
        )
    if not collectors:
        raise InputError(f"None of the images that {path} lists is under {root}.")

    listed = {str(entry["id"]) for entry in document["images"]}
    for number, note in enumerate(document.get("annotations") or [], 1):
        where = f"{path}, annotation {note.get('id', number)}"
        image, category = str(note["image_id"]), str(note["category_id"])
        if image not in listed or category not in names:
            reading.problems.append(Problem(where, "its image or category is not listed; dropped"))
        elif image in collectors:
            crowd = note.get("iscrowd") in (1, "1")
            collectors[image].add(where, names[category], _points(note), crowd)
    return [
        collector.scene(split or split_of(collector.path, root), image_id=ids[key], class_ids=names)
        for key, collector in collectors.items()
    ]


def _points(note: dict[str, Any]) -> list[float]:
    """The polygon where it agrees with the box, so that it can be drawn; otherwise the box."""
    rings = note.get("segmentation")
    outline = [float(v) for ring in rings for v in ring] if isinstance(rings, list) else []
    if outline and not note.get("bbox"):
        return outline
    left, top, width, height = map(float, note["bbox"])
    box = [left, top, left + max(width, 0), top + max(height, 0)]
    if len(outline) >= 6:
        xs, ys = outline[::2], outline[1::2]
        bounds = (min(xs), min(ys), max(xs), max(ys))
        if all(abs(a - b) < 1e-6 for a, b in zip(bounds, box, strict=True)):
            return outline
    return box
