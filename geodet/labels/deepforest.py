"""DeepForest: one CSV file, with an image's name, a box or outline in pixels and a class a row."""

import re
from pathlib import Path

import numpy as np
import pandas
import shapely

from geodet.arrays import Floats
from geodet.errors import InputError
from geodet.labels.class_field import as_texts, find_class_field
from geodet.labels.dataset import Scene
from geodet.labels.documents import Document
from geodet.labels.export import Export
from geodet.labels.images import LabelCollector
from geodet.labels.shapes import as_points, fits_box
from geodet.vector.tables import numbers, read_csv

_EDGES = ["xmin", "ymin", "xmax", "ymax"]
_IMAGE_COLUMNS = ("image_path", "filename", "file_name", "image", "image_name")


def is_deepforest(document: Document) -> bool:
    """Also for a header that lacks a column, so that the reader can say which."""
    lines = [set(re.findall(r"\w+", line.lower())) for line in document.head(".csv")]
    return any(
        {"image_path", "geometry"} <= words or (words & {*_EDGES} and words & {*_IMAGE_COLUMNS})
        for words in lines
    )


def read_deepforest(documents: list[Document], export: Export) -> list[Scene]:
    scenes: list[Scene] = []
    owners: dict[Path, Path] = {}
    for path in (document.path for document in documents):
        for scene in _read(path, export):
            if (first := owners.setdefault(scene.path, path)) != path:
                message = f"Both {first} and {path} label {scene.path}. Give one of the two files."
                raise InputError(message)
            scenes.append(scene)
    return scenes


def _read(path: Path, export: Export) -> list[Scene]:
    table = read_csv(path)
    image_column = next((name for name in _IMAGE_COLUMNS if name in table), "image_path")
    has_boxes = "geometry" not in table or any(edge in table for edge in _EDGES)
    needed = [image_column, *(_EDGES if has_boxes else [])]
    if missing := [name for name in needed if name not in table]:
        raise InputError(
            f"{path} has no column {missing[0]}. Its first line must be a header such as "
            "image_path,xmin,ymin,xmax,ymax,label."
        )
    field = find_class_field(table.drop(columns=needed), str(path), export.class_field)
    names = as_texts(table[field]).tolist() if field else ["object"] * len(table)
    boxes = _boxes(table, path) if has_boxes else np.full((len(table), 4), np.nan)
    outlines = table["geometry"].tolist() if "geometry" in table else [""] * len(table)

    scenes = []
    images = as_texts(table[image_column])
    rows = images.groupby(images, sort=False).indices
    for name, image in export.listed_images(path, rows).items():
        collector = LabelCollector(image, export.reading)
        for row in rows[name]:
            # An image with no objects has one row, of zeros or blanks.
            where = f"{path}, row {table.index[row]}"
            if len(points := _points(as_points(boxes[row]), outlines[row], where)):
                collector.add(where, names[row], points)
        scenes.append(collector.scene(export.split(path, image)))
    return scenes


def _boxes(table: pandas.DataFrame, path: Path) -> Floats:
    boxes = np.column_stack([numbers(table[edge], str(path)) for edge in _EDGES])
    if 0 < np.nan_to_num(boxes).max(initial=0) <= 1:
        raise InputError(f"{path} holds fractions of the image. Give its boxes in pixels.")
    return boxes


def _points(box: Floats, wkt: str, where: str) -> Floats:
    """The outline, unless it is in other coordinates than the box, as predictions' can be."""
    shape = shapely.from_wkt(wkt.strip() or None, on_invalid="ignore")
    outline = shapely.get_coordinates(shapely.convex_hull(shape))
    if np.nan_to_num(box).any():
        return outline if len(outline) > 3 and fits_box(outline, box) else box
    if wkt.strip() and (shape is None or (outline.any() and not shape.area)):
        raise InputError(f"{where}: {wkt!r:.60} is not a polygon. Labels need a size.")
    return outline if outline.any() else as_points([])
