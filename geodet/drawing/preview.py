"""A picture of the boxes on the imagery."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from geodet.arrays import Ints
from geodet.boxes import Boxes, Detections
from geodet.drawing.palette import class_colour
from geodet.errors import UsageError
from geodet.files import replacing
from geodet.imagery.view import overview_picture
from geodet.sources.source import PREVIEW_MARK, Source

PREVIEW_IMAGES = 9
_LONGEST_PX = 3000


class Panel(NamedTuple):
    source: Source
    found: Detections
    object_ids: Ints | None = None
    """Written beside the boxes, so that an object can be followed from photo to photo."""


def check_preview_name(path: str | Path) -> Path:
    if Path(path).suffix.lower() != ".png":
        raise UsageError(f"A preview is a PNG, so its name ends in .png, unlike {path}.")
    return Path(path)


def write_preview(
    path: Path, images: Sequence[Panel], names: Sequence[str], overwrite: bool
) -> None:
    """Each image with its detections and a caption, side by side."""
    longest_px = _LONGEST_PX // math.ceil(math.sqrt(len(images)))
    pictures = []
    for source, found, object_ids in images:
        with source.open() as imagery:
            rgba, view = overview_picture(imagery.raster, longest_px)
        picture = Image.fromarray(rgba[..., :3])
        draw = ImageDraw.Draw(picture)
        line = 1 if max(picture.size) < 1200 or view.step[0] > 3 else 2
        boxes = view.from_source(found.boxes)
        for corners, label in zip(boxes.corners, found.classes, strict=True):
            draw_outline(draw, corners.ravel().tolist(), class_colour(label), line)
        if object_ids is not None:
            _number(draw, boxes, object_ids)
        counts = zip(*np.unique(found.classes, return_counts=True), strict=True)
        legend = [(f"{names[label]}: {count}", class_colour(label)) for label, count in counts]
        caption(picture, [(source.name, "white"), *legend])
        pictures.append(picture)
    save_montage(path, pictures, overwrite)


def draw_outline(draw: ImageDraw.ImageDraw, points: list[float], colour: str, width: int) -> None:
    """A closed line through `x, y, x, y, ...`. Pillow's wide polygons each cost a whole image."""
    draw.line(points + points[:4], colour, width, joint="curve")


def _number(draw: ImageDraw.ImageDraw, boxes: Boxes, object_ids: Ints) -> None:
    """A box that is part of no object gets a cross."""
    font = ImageFont.load_default(16)
    for box, number in zip(boxes.bounds.tolist(), object_ids.tolist(), strict=True):
        text = str(number) if number > 0 else "x"
        draw.text(box[:2], text, "white", font, "ra", stroke_width=2, stroke_fill="black")


def caption(picture: Image.Image, lines: Sequence[tuple[str, str]]) -> None:
    """Write lines of text and colour in the top-left corner."""
    size = max(11, max(picture.size) // 70)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(size)
    for number, (text, colour) in enumerate(lines):
        place = (size / 3, size * (0.2 + 1.25 * number))
        draw.text(place, text, colour, font, stroke_width=1 + size // 16, stroke_fill="black")


def save_montage(path: Path, pictures: Sequence[Image.Image], overwrite: bool) -> None:
    """Lay pictures out in a grid, as a PNG that no search of its folder takes for imagery."""
    columns = math.ceil(math.sqrt(len(pictures)))
    gap = 6
    width, height = np.max([picture.size for picture in pictures], axis=0) + gap
    rows = math.ceil(len(pictures) / columns)
    montage = Image.new("RGB", (columns * width - gap, rows * height - gap))
    for index, picture in enumerate(pictures):
        montage.paste(picture, (index % columns * width, index // columns * height))
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", PREVIEW_MARK)
    with replacing(path, overwrite) as draft:
        montage.save(draft, "PNG", pnginfo=notes, compress_level=1)
