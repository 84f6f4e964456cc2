"""COCO: one JSON file of images, categories and annotations."""

from typing import Any

import numpy as np

from geodet.arrays import Floats
from geodet.errors import InputError
from geodet.labels.dataset import Scene
from geodet.labels.documents import Document
from geodet.labels.export import Export
from geodet.labels.images import LabelCollector
from geodet.labels.shapes import around_runs, as_points, fits_box, joined, turned_box

Annotation = dict[str, Any]


def is_coco(document: Document) -> bool:
    return isinstance(document.json, dict) and document.has_keys("images", "categories")


def read_coco(documents: list[Document], export: Export) -> list[Scene]:
    scenes = []
    for document in documents:
        with document.read_as("COCO"):
            scenes += _read(document, export)
    return scenes


def _read(document: Document, export: Export) -> list[Scene]:
    path, content, reading = document.path, document.json, export.reading
    names = {str(each["id"]): str(each["name"] or "") for each in content["categories"]}
    images = export.listed_images(path, (entry["file_name"] for entry in content["images"]))
    collectors, ids = {}, {}
    for entry in content["images"]:
        key = str(entry["id"])
        if key in ids:
            raise InputError(f"{path} gives the id {key} to two images.")
        ids[key] = entry["id"]
        if image := images.get(entry["file_name"]):
            collectors[key] = LabelCollector(image, reading)
            collectors[key].declare_size(entry.get("width"), entry.get("height"))
    if ids and not collectors:
        raise InputError(f"None of the images that {path} lists is under {export.root}.")

    notes = content.get("annotations") or []
    only_masks_marked = all(_is_mask(note) and _is_marked_crowd(note) for note in notes)
    crowd_masks, objects = set(), set()
    for number, note in enumerate(notes, 1):
        where = f"{path}, annotation {note.get('id', number)}"
        key, category = str(note["image_id"]), str(note["category_id"])
        if key not in ids or category not in names:
            reading.note(where, "its image or category is not listed; dropped")
        elif key in collectors:
            crowd = _is_marked_crowd(note) and not (only_masks_marked or _is_cvat_mask(note))
            points = _points(note, collectors[key], where)
            collectors[key].add(where, names[category], points, crowd)
            if not crowd:
                objects.add(names[category])
            elif _is_mask(note):
                crowd_masks.add(names[category])
    for name in sorted(crowd_masks - objects):
        reading.note(path, f"every mask of {name!r} has iscrowd 1, so none is taught or scored")
    return [
        collector.scene(export.split(path, collector.path), image_id=ids[key], class_ids=names)
        for key, collector in collectors.items()
    ]


def _is_marked_crowd(note: Annotation) -> bool:
    return note.get("iscrowd") in (1, "1")


def _is_mask(note: Annotation) -> bool:
    return isinstance(note.get("segmentation"), dict) and bool(note["segmentation"])


def _is_cvat_mask(note: Annotation) -> bool:
    """CVAT marks every mask as a crowd, because COCO itself keeps masks only for crowds."""
    return _is_mask(note) and "occluded" in _attributes(note)


def _attributes(note: Annotation) -> dict[str, Any]:
    attributes = note.get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def _points(note: Annotation, collector: LabelCollector, where: str) -> Floats:
    """The outline, unless it is missing or belongs to something else than the box."""
    outline, bbox = _outline(note, collector.size), note.get("bbox") or []
    if len(bbox) != 4:
        if bbox and not len(outline):
            raise InputError(
                f"{where}: its bbox has {len(bbox)} numbers, not 4, and tools disagree on what "
                "they mean. Export rotated boxes as polygons, YOLO OBB or DOTA."
            )
        return outline
    left, top, width, height = map(float, bbox)
    box = as_points([left, top, left + max(width, 0), top + max(height, 0)])
    # CVAT gives a rotated box as it was before it was turned, and masks as they are.
    degrees = float(_attributes(note).get("rotation") or 0)
    if not len(outline) or (degrees and not _is_mask(note) and _traces(outline, box)):
        return turned_box(box, degrees)
    if degrees or not width * height or fits_box(outline, box):
        return outline
    collector.reading.note(where, "its segmentation does not fit its bbox; the bbox is used")
    return box


def _traces(outline: Floats, box: Floats) -> bool:
    """Whether a polygon only repeats an upright box."""
    return bool((np.abs(outline[:, None] - box).min(axis=1) <= 1).all())


def _outline(note: Annotation, size: tuple[int, int]) -> Floats:
    """The segmentation on an image of this size; no points if it has none."""
    segmentation = note.get("segmentation") or []
    if isinstance(segmentation, dict):
        height, width = map(int, segmentation["size"])
        counts = segmentation["counts"]
        runs = _run_lengths(counts) if isinstance(counts, str) else counts
        outline = around_runs(runs, height, width)[:, ::-1]  # COCO's runs go down the columns
        scaled: Floats = outline * size / (width, height)
        return scaled
    if segmentation and not (isinstance(segmentation[0], list) and len(segmentation[0]) != 2):
        segmentation = [segmentation]  # one ring, with no list around it
    rings = [ring for ring in map(as_points, segmentation) if len(ring) >= 3]
    return joined(rings) if rings else as_points([])


def _run_lengths(text: str) -> list[int]:
    """Undo COCO's compression: signed numbers in five-bit digits, lowest first.

    pycocotools gives them only as a whole image for each object.
    """
    runs: list[int] = []
    value = shift = 0
    for character in text:
        digit = ord(character) - ord("0")
        value += (digit & 31) << shift
        shift += 5
        if not digit & 32:  # the number's last digit, which holds its sign
            if digit & 16:
                value -= 1 << shift
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs
