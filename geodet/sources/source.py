"""The source type, and the one way to open imagery."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from pyproj import CRS
from rasterio.io import DatasetReader

from geodet.arguments import check_range
from geodet.errors import InputError, UsageError
from geodet.imagery.placement import parse_crs
from geodet.imagery.raster import Raster
from geodet.sources.dates import date_in_name, date_in_tags

if TYPE_CHECKING:
    from geodet.photos.photo import Photo

PREVIEW_MARK = "geodet preview"
"""What a PNG that geodet drew says near its start, so that no search takes it for a source."""


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about imagery, over what it says of itself. None leaves it to the file."""

    bands: tuple[int, ...] | None = None
    crs: CRS | None = None
    gsd_cm: float | None = None
    height_m: float | None = None
    """Only for photos that record no height."""
    drivers: Sequence[str] | None = None
    """For untrusted files: the only GDAL formats to accept."""

    @classmethod
    def parse(
        cls,
        *,
        bands: str | Sequence[int] | None = None,
        source_crs: str | int | CRS | None = None,
        gsd_cm: float | None = None,
        height_m: float | None = None,
        drivers: Sequence[str] | None = None,
    ) -> Self:
        """From options as users give them. Raises a `UsageError` for a senseless one."""
        check_range("gsd_cm", gsd_cm, 0.01, 1e6)
        check_range("height_m", height_m, 1, 20_000)
        numbers = None if bands is None else _band_numbers(bands)
        return cls(numbers, parse_crs(source_crs, "source_crs"), gsd_cm, height_m, drivers)


@dataclass(frozen=True)
class Source:
    """An image, and how to read it. Detection, labels, training and evaluation all open this."""

    path: str
    """A file or URL. With a `dataset`, only what messages call it."""
    name: str
    """Its `source` in results: the path below the folder that was given, or the file name."""
    options: ReadOptions = ReadOptions()
    dataset: DatasetReader | None = field(default=None, repr=False)
    """Pixels that came from Python, not from a file."""

    def open(self) -> "Imagery":
        """Raises an `InputError` if it is not an image that can be read."""
        read = self.options
        return Imagery(self, Raster(self.path, read.bands, read.crs, read.drivers, self.dataset))


@dataclass(frozen=True)
class Scale:
    gsd_cm: tuple[float, float] | None
    """A source pixel's ground width and height. None if unknown and the model does not ask."""
    basis: Literal["given", "georeferencing", "camera", "matches", "estimate", "guess", "none"]

    @property
    def mean_cm(self) -> float | None:
        return None if self.gsd_cm is None else round(sum(self.gsd_cm) / 2, 2)


@dataclass(frozen=True)
class Imagery:
    """An open source: its pixels, and what it records about them. A context manager."""

    source: Source
    raster: Raster

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.raster.close()

    @cached_property
    def photo(self) -> "Photo | None":
        """What its tags say, if it is a camera's JPEG or TIFF and has no georeferencing."""
        raster = self.raster
        if raster.driver not in ("JPEG", "GTiff") or raster.placement or not raster.is_file:
            return None
        from geodet.photos.reading import read_photo  # slow to import, and rasters need none of it

        return read_photo(raster.path, raster.size, self.source.options.height_m)

    @cached_property
    def scale(self) -> Scale | None:
        """From the user, the georeferencing or the camera, in that order; None if none tells.

        Raises a `UsageError` if the user's is the image's own, typed in metres.
        """
        if (given := self.source.options.gsd_cm) is None:
            return self._recorded_scale()
        with suppress(InputError):  # a scale may be given just because the file's is broken
            own = self._recorded_scale()
            if own and own.mean_cm and 60 <= own.mean_cm / given <= 170:
                raise UsageError(
                    f"$gsd_cm is {given:g}, but {self.source.path} records {own.mean_cm:.3g} "
                    f"cm/px. It takes centimetres: give {100 * given:g}, or leave it out.",
                    "gsd_cm",
                )
        return Scale((given, given), "given")

    def _recorded_scale(self) -> Scale | None:
        if self.raster.gsd_cm is not None:
            return Scale(self.raster.gsd_cm, "georeferencing")
        if self.photo and self.photo.gsd_cm:
            return Scale(self.photo.gsd_cm, "camera")
        return None

    @cached_property
    def date(self) -> datetime | None:
        """When it was taken, from its tags or else from its name."""
        if self.photo and self.photo.taken:
            return self.photo.taken
        return date_in_tags(self.raster) or date_in_name(self.source.name)


def _band_numbers(bands: str | Sequence[int]) -> tuple[int, ...]:
    texts = bands.split(",") if isinstance(bands, str) else [str(band) for band in bands]
    if len(texts) not in (1, 3) or not all(text.strip().isdecimal() for text in texts):
        message = f"$bands takes three band numbers, as in 3,2,1, or one for grey; not {bands!r}."
        raise UsageError(message, "bands")
    return tuple(map(int, texts))
