"""A contact sheet of labelled images: polygons solid, their boxes dashed."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from geodet.arrays import Floats
from geodet.drawing.closeup import CloseUp
from geodet.drawing.palette import class_colour
from geodet.drawing.preview import caption, draw_outline, save_montage
from geodet.labels.dataset import Dataset, Scene

_PICTURES = 12
_SIDE_PX = 512
_OBJECTS_ACROSS = 14
_DASH_PX = 5


def write_contact_sheet(dataset: Dataset, path: Path, overwrite: bool) -> None:
    """Pictures around objects that are spread evenly through the data set."""
    objects = [(s, centre) for s in dataset.scenes for centre in s.object_boxes.centres]
    picks = np.unique(np.linspace(0, len(objects) - 1, _PICTURES).astype(int))
    save_montage(path, [_picture(*objects[pick], dataset.classes) for pick in picks], overwrite)


def _picture(scene: Scene, centre: Floats, classes: Sequence[str]) -> Image.Image:
    typical = float(np.median(scene.boxes.sizes))
    span = min(max(_OBJECTS_ACROSS * typical, _SIDE_PX / 2), max(scene.size))
    close = CloseUp.of(scene.source, centre, span, _SIDE_PX)
    draw = ImageDraw.Draw(close.picture)
    shown = set()
    for index in np.flatnonzero((np.abs(scene.boxes.centres - centre) < span).all(axis=1)):
        label, corners = scene.labels[index], scene.boxes.corners[index]
        if label.name not in classes:
            continue
        shown.add(label.name)
        colour = "grey" if label.crowd else class_colour(classes.index(label.name))
        draw_outline(draw, close.place(label.points if label.has_outline else corners), colour, 2)
        if label.has_outline:
            _dashed(draw, np.reshape(close.place(corners), (4, 2)), colour)
    legend = [(name, class_colour(classes.index(name))) for name in sorted(shown)]
    caption(close.picture, [(f"{scene.path.name} ({scene.split})", "white"), *legend])
    return close.picture


def _dashed(draw: ImageDraw.ImageDraw, corners: Floats, colour: str) -> None:
    for start, end in pairwise(corners[[0, 1, 2, 3, 0]]):
        dashes = int(np.abs(end - start).max() / (2 * _DASH_PX)) + 1
        for dash in np.linspace(start, end, 2 * dashes).reshape(-1, 4):
            draw.line(dash.tolist(), colour)
