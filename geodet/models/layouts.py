"""The ways in which other toolkits' detectors lay out their answer for one image."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Boxes, Detections

Rows: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Layout:
    """How to read a graph's outputs. The readers below each take one row a box."""

    read: Callable[[Rows], Detections]
    class_count: int
    by_columns: bool = False
    """Whether each box is a column of the output, not a row."""
    normalised: bool = False
    """Whether boxes are in shares of the chip's sides, not in pixels."""
    capped: bool = False
    """Whether it holds only a fixed number of the best boxes."""

    def detections(self, outputs: list[NDArray[Any]], image: int) -> Detections:
        """The boxes for one image of the batch."""
        if outputs[0].ndim == 2:
            return self.read(_side_by_side(outputs))
        rows = outputs[0][image]
        return self.read(rows.T if self.by_columns else rows)


def class_scores(rows: Rows) -> Detections:
    """Centre, size and a score for each class: YOLOv8 and later, and early RT-DETR exports."""
    return _best_class(_centred(rows), rows[:, 4:])


def class_scores_and_angle(rows: Rows) -> Detections:
    """The same, then an angle in radians: Ultralytics' OBB models."""
    return _best_class(_centred(rows, rows[:, -1]), rows[:, 4:-1])


def objectness(rows: Rows) -> Detections:
    """Centre, size, objectness and class scores: YOLOv5 and v7, which train no lone class's."""
    return _best_class(_centred(rows), rows[:, 4:5] * (rows[:, 5:] if rows.shape[1] > 6 else 1))


def unused_objectness(rows: Rows) -> Detections:
    """The same columns with objectness always 1: YOLOv6."""
    return _best_class(_centred(rows), rows[:, 5:])


def corners_and_class(rows: Rows) -> Detections:
    """Corners, score and class: YOLOv10, YOLO26, RetinaNet, and exports that include NMS."""
    return _given_class(Boxes.from_bounds(rows[:, :4]), rows)


def centre_and_class(rows: Rows) -> Detections:
    """Centre, size, score and class: RT-DETR."""
    return _given_class(_centred(rows), rows)


def centre_class_and_angle(rows: Rows) -> Detections:
    """The same, then an angle in radians: YOLO26-obb, and OBB exports that include NMS."""
    return _given_class(_centred(rows, rows[:, 6]), rows)


def _side_by_side(outputs: list[NDArray[Any]]) -> Rows:
    """Boxes, scores and classes as rows. Some of torchvision's detectors put classes second."""
    boxes, scores, classes = outputs
    if scores.dtype.kind in "iu":
        scores, classes = classes, scores
    return np.column_stack([boxes, scores, classes])


def _centred(rows: Rows, angles: Rows | float = 0) -> Boxes:
    return Boxes.from_centres(rows[:, :2], rows[:, 2:4], np.asarray(angles, float))


def _best_class(boxes: Boxes, scores: Rows) -> Detections:
    return Detections(boxes, scores.max(axis=1).astype(float), scores.argmax(axis=1))


def _given_class(boxes: Boxes, rows: Rows) -> Detections:
    return Detections(boxes, rows[:, 4].astype(float), rows[:, 5].astype(np.int64))
