"""Tiny exports, on images of 300 x 200."""

import json
import math

import numpy as np

from geodet.labels.loading import load_dataset
from tests.helpers import write_image

BOX = (30, 40, 90, 80)
ROW = "0 0.2 0.3 0.2 0.2"
DEGREES = math.degrees(math.atan2(3, 4))
TURNED = [(89, 52), (129, 82), (111, 106), (71, 76)]
"""50 x 30 around (100, 79), turned clockwise by `DEGREES`."""
UNTURNED = (75, 64, 125, 94)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def yolo(root, text=ROW, split="train", name="a"):
    write_image(root / split / "images" / f"{name}.png")
    put(root / split / "labels" / f"{name}.txt", text)
    return root


def coco(folder, categories, notes, name="a.png"):
    write_image(folder / name)
    document = {
        "images": [{"id": 7, "file_name": name, "width": 300, "height": 200}],
        "categories": [{"id": key, "name": text} for key, text in categories.items()],
        "annotations": [
            {"image_id": 7, "category_id": 1, "bbox": [30, 40, 60, 40], **note} for note in notes
        ],
    }
    return put(folder / "_annotations.coco.json", document)


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


BNDBOX = tags(bndbox=tags(xmin=31, ymin=41, xmax=90, ymax=80))


def voc(path, shape=BNDBOX, name="car"):
    return put(path, tags(annotation=tags(object=tags(name=name) + shape)))


def only_scene(*given):
    (scene,) = load_dataset(*given).scenes
    return scene


def problems(dataset):
    return "\n".join(map(str, dataset.problems))


def assert_corners(scene, expected=TURNED, tolerance=0.01):
    (corners,) = scene.boxes.corners
    gaps = np.abs(corners[:, None] - np.array(expected)).max(axis=2).min(axis=0)
    assert gaps.max() <= tolerance, corners


def assert_bounds(scene, *expected):
    np.testing.assert_allclose(scene.boxes.bounds, expected or [BOX], atol=1e-3)
