"""Which labels tell their object's direction, and which classes have none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from geodet.arrays import Bools, Shapes
from geodet.boxes import Boxes
from geodet.labels.dataset import Label, Scene

_FILLS_ITS_ENVELOPE = 0.97
_LEAST_TURNED_SHARE = 0.25
# A disc fills 0.785 of the square around it, and a roof or a vehicle most of its own box.
_ROUND_FILL, _ROUND_ASPECT = 0.83, 1.3


def are_upright_boxes(shapes: Shapes) -> bool:
    """Whether polygons are a tool's way of saving upright boxes, which say nothing of direction."""
    turned: Bools = shapely.area(shapes) < _FILLS_ITS_ENVELOPE * shapely.area(
        shapely.envelope(shapes)
    )
    return bool(turned.sum() < _LEAST_TURNED_SHARE * len(shapes))


def with_upright_boxes_known(scenes: list[Scene]) -> list[Scene]:
    """One source's scenes, less the outlines of any class whose polygons are upright boxes."""
    outlines = defaultdict(list)
    for label in (label for scene in scenes for label in scene.labels if label.has_outline):
        if not label.crowd:
            outlines[label.name].append(shapely.Polygon(label.points))
    boxed = {name for name, shapes in outlines.items() if are_upright_boxes(np.array(shapes))}

    def plain(label: Label) -> Label:
        return label.as_upright() if label.crowd or label.name in boxed else label

    return [replace(scene, labels=list(map(plain, scene.labels))) for scene in scenes]


def looks_round(scenes: Sequence[Scene], name: str) -> bool | None:
    """Whether a class's outlines are discs more than rectangles; None if it has none."""
    outlines = [
        label.points * (scene.gsd_cm or 1)
        for scene in scenes
        for label in scene.objects
        if label.name == name and len(label.points) > 5
    ]
    if len(outlines) < 0.5 * sum(label.name == name for s in scenes for label in s.objects):
        return None
    boxes = Boxes.along(outlines)
    fills = shapely.area([shapely.MultiPoint(each).convex_hull for each in outlines]) / boxes.areas
    aspects = boxes.lengths**2 / boxes.areas
    return bool(outlines and np.median(fills) < _ROUND_FILL and np.median(aspects) < _ROUND_ASPECT)
