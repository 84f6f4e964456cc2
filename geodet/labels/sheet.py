"""A contact sheet of labelled images: polygons solid, their boxes dashed."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from geodet.arrays import Floats
from geodet.boxes import centres, corner_points, sizes
from geodet.drawing.closeup import CloseUp
from geodet.drawing.palette import class_colour
from geodet.drawing.preview import caption, save_sheet
from geodet.labels.dataset import Dataset, Label, Scene

_PICTURES = 12
_SIDE_PX = 512
_OBJECTS_ACROSS = 14
_DASH_PX = 5


def write_sheet(dataset: Dataset, path: Path) -> None:
    """Pictures around objects that are spread evenly through the data set."""
    objects = [(scene, label) for scene in dataset.scenes for label in scene.objects]
    picks = np.unique(np.linspace(0, len(objects) - 1, _PICTURES).astype(int))
    save_sheet(path, [_picture(*objects[pick], dataset.classes) for pick in picks])


def _picture(scene: Scene, focus: Label, classes: Sequence[str]) -> Image.Image:
    typical = float(np.median(sizes(scene.boxes)))
    span = min(max(_OBJECTS_ACROSS * typical, _SIDE_PX / 2), max(scene.width, scene.height))
    centre = centres(np.array(focus.box))
    close = CloseUp.of(scene.path, centre, span, _SIDE_PX)
    draw = ImageDraw.Draw(close.picture)
    shown = set()
    for index in np.flatnonzero((np.abs(centres(scene.boxes) - centre) < span).all(axis=1)):
        label = scene.labels[index]
        if label.name not in classes:
            continue
        shown.add(label.name)
        colour = "grey" if label.crowd else class_colour(classes.index(label.name))
        box = close.place(scene.boxes[index])
        if label.outline is None:
            draw.rectangle(box, outline=colour, width=2)
        else:
            draw.polygon(close.place(label.outline), outline=colour, width=2)
            _dashed(draw, np.array(box), colour)
    legend = [(name, class_colour(classes.index(name))) for name in sorted(shown)]
    caption(close.picture, [(f"{scene.path.name} ({scene.split})", "white"), *legend])
    return close.picture


def _dashed(draw: ImageDraw.ImageDraw, box: Floats, colour: str) -> None:
    for start, end in pairwise(corner_points(box)[[0, 1, 2, 3, 0]]):
        dashes = int(np.abs(end - start).max() / (2 * _DASH_PX)) + 1
        for dash in np.linspace(start, end, 2 * dashes).reshape(-1, 4):
            draw.line(dash.tolist(), colour)
