"""labelme and X-AnyLabeling: a JSON file an image."""

import base64
from collections import defaultdict
from typing import Any

import cv2
import numpy as np

from geodet.arrays import Floats
from geodet.boxes import Boxes
from geodet.labels.dataset import Scene
from geodet.labels.documents import Document
from geodet.labels.export import Export
from geodet.labels.images import LabelCollector, split_of
from geodet.labels.shapes import around_pixels, as_points, ellipse, joined


def is_labelme(document: Document) -> bool:
    return isinstance(document.json, dict) and document.has_keys("shapes", "imagePath")


def read_labelme(documents: list[Document], export: Export) -> list[Scene]:
    scenes = []
    for document, image in export.paired(documents, lambda each: str(each.json["imagePath"])):
        collector = LabelCollector(image, export.reading)
        with document.read_as("labelme JSON"):
            _add_shapes(collector, document)
        scenes.append(collector.scene(split_of(image, export.root)))
    return scenes


def _add_shapes(collector: LabelCollector, document: Document) -> None:
    collector.declare_size(document.json.get("imageWidth"), document.json.get("imageHeight"))
    objects = defaultdict(list)
    for number, shape in enumerate(document.json["shapes"], 1):
        where, kind = f"{document.path}, shape {number}", shape.get("shape_type") or "polygon"
        if (points := _points(shape, kind)) is None:
            collector.reading.note(where, f"a {kind} outlines no area; dropped")
            continue
        # Outlines of one class and group are the parts of one object.
        is_part = kind in ("polygon", "mask") and shape.get("group_id") is not None
        difficult = shape.get("difficult") in (True, "true")
        key = (str(shape["label"] or ""), shape["group_id"] if is_part else where)
        objects[key].append((where, points, difficult))
    for (name, _), parts in objects.items():
        places, outlines, difficulties = zip(*parts, strict=True)
        collector.add(places[0], name, joined(outlines), any(difficulties))


def _points(shape: dict[str, Any], kind: str) -> Floats | None:
    points = as_points(shape["points"])
    match kind:
        case "rectangle":  # two corners in labelme, four in X-AnyLabeling
            return as_points(Boxes.around([points]).bounds)
        case "polygon" | "rotation" | "oriented_rectangle" | "quadrilateral":
            return points
        case "circle":
            radius = np.hypot(*(points[1] - points[0]))
            return ellipse(points[0], (radius, radius))
        case "mask":
            picture = np.frombuffer(base64.b64decode(shape["mask"]), np.uint8)
            mask = cv2.imdecode(picture, cv2.IMREAD_GRAYSCALE) if picture.size else None
            if mask is None:
                raise ValueError("a mask is not a picture")
            outline: Floats = around_pixels(np.argwhere(mask)[:, ::-1]) + points[0].astype(int)
            return outline
    return None
