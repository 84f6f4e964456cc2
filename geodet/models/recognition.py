"""Telling a foreign graph's layout from its metadata and its outputs for a blank image."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from geodet.models import layouts
from geodet.models.layouts import Layout

DET_TYPES = {
    "YOLO_v5_or_v7_default": layouts.objectness,
    "YOLO_v6": layouts.unused_objectness,
    "YOLO_v8": layouts.class_scores,
    "YOLO_v9": layouts.class_scores,
    "YOLO_Ultralytics": layouts.class_scores,
    "retinanet": layouts.corners_and_class,
}
"""By the name that GeoDeep and Deepness put in a model's metadata."""
_FEWEST_DENSE_ROWS = 1000


@dataclass(frozen=True)
class Metadata:
    texts: dict[str, str]

    def get(self, key: str, default: Any = None) -> Any:
        """Some writers use JSON and others Python literals; YAML reads both, but for `None`."""
        value = yaml.safe_load(self.texts.get(key, ""))
        return default if value in (None, "None") else value

    @property
    def names(self) -> dict[int, str]:
        names = self.get("class_names") or self.get("names") or {}
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(index): str(name) for index, name in pairs}

    @property
    def class_count(self) -> int:
        """0 if it names none."""
        return max(self.names, default=-1) + 1

    @property
    def is_rt_detr(self) -> bool:
        """Early exports have no `head`, and name the network only in their description."""
        maker = self.texts.get("head") or self.texts.get("description", "")
        return re.search("rt-?detr", maker.partition("trained on")[0], re.IGNORECASE) is not None

    @property
    def is_finished(self) -> bool:
        """Whether the graph picks its best boxes itself."""
        with_nms = dict(self.get("args", {})).get("nms") is True
        return with_nms or self.get("end2end") is True or self.texts.get("head") == "v10Detect"


def recognise(outputs: list[NDArray[Any]], metadata: Metadata, batch: int) -> Layout | None:
    """The one layout that fits both, or None."""
    named, det_type = metadata.class_count, metadata.get("det_type")
    first, *others = outputs
    if [output.ndim for output in outputs] == [2, 1, 1]:
        fits = first.shape[1] == 4 and batch == 1 and det_type in (None, "retinanet")
        return Layout(layouts.corners_and_class, named or 1) if fits else None
    # Old YOLOv5 exports add their raw feature maps. Any other output would be masks or the like.
    if first.ndim != 3 or len(first) != batch or any(other.ndim != 5 for other in others):
        return None
    rows = first[0]
    if metadata.is_rt_detr:
        return _rt_detr(rows, named)
    if metadata.get("task") == "obb":
        return _oriented(rows, named, metadata.is_finished)
    if metadata.is_finished and rows.shape[1] == 6:
        return Layout(layouts.corners_and_class, named or 1, capped=True)
    if det_type is not None:
        return _declared(rows, named, det_type)
    return _by_shape(rows, named)


def _rt_detr(rows: NDArray[Any], named: int) -> Layout | None:
    if rows.shape[1] == 6 and np.array_equal(rows[:, 5], rows[:, 5].round()):
        return Layout(layouts.centre_and_class, named or 1, normalised=True, capped=True)
    if named and rows.shape[1] == 4 + named:
        return Layout(layouts.class_scores, named, normalised=True, capped=True)
    return None


def _oriented(rows: NDArray[Any], named: int, finished: bool) -> Layout | None:
    if finished and rows.shape[1] == 7:
        return Layout(layouts.centre_class_and_angle, named or 1, capped=True)
    if 6 <= len(rows) < rows.shape[1] and named in (0, len(rows) - 5):
        return Layout(layouts.class_scores_and_angle, len(rows) - 5, by_columns=True)
    return None


def _declared(rows: NDArray[Any], named: int, det_type: str) -> Layout | None:
    read = DET_TYPES[det_type]
    by_columns = read is layouts.class_scores
    boxes, fields = rows.T.shape if by_columns else rows.shape
    classes = fields - (4 if by_columns else 5)
    fits = det_type != "retinanet" and fields < boxes and classes >= max(named, 1)
    return Layout(read, classes, by_columns) if fits else None


def _by_shape(rows: NDArray[Any], named: int) -> Layout | None:
    """A box for every anchor. The class names, if any, must account for every field."""
    if 5 <= len(rows) < rows.shape[1]:
        fits = named in (0, len(rows) - 4)
        return Layout(layouts.class_scores, len(rows) - 4, by_columns=True) if fits else None
    boxes, fields = rows.shape
    if boxes < _FEWEST_DENSE_ROWS:
        return None
    if named and fields == 4 + named:
        return Layout(layouts.class_scores, named)
    if fields < 6 or named not in (0, fields - 5):
        return None
    if (rows[:, 4] == 1).all():
        return Layout(layouts.unused_objectness, fields - 5)
    return Layout(layouts.objectness, fields - 5) if named or _has_three_anchors(rows) else None


def _has_three_anchors(rows: NDArray[Any]) -> bool:
    """Whether the rows can be YOLOv5's, and not those of a YOLOv8 export that was transposed.

    Strides of 8, 16 and 32 give 21 cells to each coarsest one, and 64 too gives 85.
    """
    return len(rows) % (3 * 21) == 0 or len(rows) % (3 * 85) == 0
