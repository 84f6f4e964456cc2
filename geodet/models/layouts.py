"""The ways in which other toolkits' detectors lay out their answer for one image."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Boxes, Detections

Tensors: TypeAlias = Sequence[NDArray[Any]]
Layout: TypeAlias = Callable[[Tensors], Detections]


def class_columns(outputs: Tensors) -> Detections:
    """(1, 4 + classes, boxes) in centre form: YOLOv8, v9 and later."""
    rows = outputs[0][0].T
    return _best_class(rows[:, :4], rows[:, 4:])


def objectness_rows(outputs: Tensors) -> Detections:
    """(1, boxes, 5 + classes) in centre form: YOLOv5 and v7, which train no lone class's score."""
    rows = outputs[0][0]
    return _best_class(rows[:, :4], rows[:, 4:5] * (rows[:, 5:] if rows.shape[1] > 6 else 1))


def unused_objectness_rows(outputs: Tensors) -> Detections:
    """(1, boxes, 5 + classes) in centre form: YOLOv6."""
    rows = outputs[0][0]
    return _best_class(rows[:, :4], rows[:, 5:])


def finished_rows(outputs: Tensors) -> Detections:
    """(1, boxes, 6) of corners, score and class: YOLOv10, YOLO26, and exports that include NMS."""
    rows = outputs[0][0]
    return separate_arrays([rows[:, :4], rows[:, 4], rows[:, 5]])


def separate_arrays(outputs: Tensors) -> Detections:
    """Corners, scores and classes: torchvision's RetinaNet."""
    boxes, scores, classes = outputs
    return Detections(Boxes.from_bounds(boxes), scores.astype(float), classes.astype(np.int64))


def _best_class(centred: NDArray[Any], scores: NDArray[Any]) -> Detections:
    boxes = Boxes.from_centres(centred[:, :2], centred[:, 2:])
    return Detections(boxes, scores.max(axis=1).astype(float), scores.argmax(axis=1))


BY_DET_TYPE: dict[str, Layout] = {
    "YOLO_v5_or_v7_default": objectness_rows,
    "YOLO_v6": unused_objectness_rows,
    "YOLO_v8": class_columns,
    "YOLO_v9": class_columns,
    "YOLO_Ultralytics": class_columns,
    "retinanet": separate_arrays,
}
"""By the name that GeoDeep and Deepness put in a model's metadata."""
