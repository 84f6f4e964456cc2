"""JPEG files through Pillow, which gives their tags and can reduce them while it decodes."""

import math
import threading
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, JpegImagePlugin

from geodet.arrays import Pixels
from geodet.imagery.levels import halve

MAX_HALVINGS = 3
"""How many halvings' worth of detail libjpeg can leave out."""
_limit_lock = threading.Lock()


def open_jpeg(file: str | Path | BinaryIO) -> JpegImagePlugin.JpegImageFile:
    """The file with its header read, whatever its size. Raises `OSError` or `SyntaxError`.

    Pillow refuses even the header of a large orthomosaic, by a limit for the whole process.
    geodet has limits of its own, so that one is lifted for just this long.
    """
    with _limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return JpegImagePlugin.JpegImageFile(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def decode_jpeg(path: str | Path, halvings: int) -> Pixels:
    """The whole image as RGBA, halved so many times. Raises as `open_jpeg` does."""
    with open_jpeg(path) as image:
        width, height = image.size
        drafted = image.draft("RGB", (max(width >> halvings, 1), max(height >> halvings, 1)))
        done = round(math.log2(width / drafted[1][2])) if drafted else 0
        return halve(np.asarray(image.convert("RGBA")), halvings - done)
