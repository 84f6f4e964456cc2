"""Sources from Python objects: open rasterio datasets, arrays and PIL images."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image
from rasterio._base import DatasetBase
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader
from rasterio.transform import Affine

from geodet.errors import InputError, UsageError
from geodet.imagery.raster import is_url
from geodet.sources.source import Source

ImageObject: TypeAlias = "DatasetReader | NDArray[Any] | Image.Image"

_MAX_BANDS = 16
_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha)


def is_image_object(given: object) -> bool:
    return isinstance(given, DatasetBase | np.ndarray | Image.Image)


def source_of(image: ImageObject, name: str = "image") -> Source:
    """`name` serves for an image that has none of its own."""
    if isinstance(image, Image.Image):
        return Source(name, name, dataset=_in_memory(_pixels(image)))
    if isinstance(image, np.ndarray):
        return Source(name, name, dataset=_in_memory(image))
    if not isinstance(image, DatasetBase):
        raise UsageError(
            "A source is a path, a URL, an open rasterio dataset, an array or a PIL image, "
            f"not {type(image).__name__}."
        )
    if image.closed:
        raise InputError(f"The dataset {image.name} is closed.")
    on_disk = is_url(image.name) or Path(image.name).is_file()
    if on_disk and type(image) is DatasetReader and not image.options:
        # Handles of our own can be read in parallel and from overviews, just as for a path.
        return Source(image.name, Path(image.name).name)
    name = Path(image.name).name if on_disk else name
    return Source(name, name, dataset=image)


def _pixels(image: Image.Image) -> NDArray[Any]:
    if image.mode.startswith(("I", "F")):  # deeper than 8 bits, which converting would clip
        return np.asarray(image)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _in_memory(array: NDArray[Any]) -> DatasetReader:
    """Bands may come first, as in rasterio, or last, as in Pillow. Masked pixels are no imagery."""
    planes = array
    if array.ndim == 2:
        planes = array[None]
    elif array.ndim == 3 and array.shape[2] <= array.shape[0]:
        planes = array.transpose(2, 0, 1)
    if planes.ndim != 3 or not planes.size or len(planes) > _MAX_BANDS:
        raise InputError(
            f"An array of shape {array.shape} is not an image. Give rows and columns, "
            f"with up to {_MAX_BANDS} bands before or after them."
        )
    if planes.dtype.kind not in "uif":
        raise InputError(f"An array of {planes.dtype} is not an image. Give numbers.")
    if planes.dtype not in (np.uint8, np.uint16):
        planes = planes.astype(np.float32)
    count, height, width = planes.shape
    dataset = rasterio.open(
        "", "w+", "MEM", width, height, count, dtype=planes.dtype, transform=Affine.identity()
    )
    dataset.write(np.ma.getdata(planes))
    if count == len(_COLOURS):
        dataset.colorinterp = _COLOURS
    if np.ma.is_masked(planes):
        dataset.write_mask(~np.ma.getmaskarray(planes).all(axis=0))
    return dataset
