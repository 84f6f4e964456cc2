"""Any image that GDAL can open, readable from several threads."""

import logging
import math
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import cv2
import rasterio
from pyproj import CRS
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from geodet.arrays import Pixels
from geodet.errors import InputError, reason
from geodet.files import why_unreadable
from geodet.imagery.bands import choose_bands
from geodet.imagery.jpeg import MAX_HALVINGS, decode_jpeg
from geodet.imagery.levels import ArrayLevel, Level, StreamedLevel, halve
from geodet.imagery.placement import Placement, find_placement
from geodet.imagery.sampling import cut_into_pieces
from geodet.imagery.tone import Tone, tone_of_8_bits
from geodet.imagery.window import Window

MAX_SIDE_PX = 2_000_000
MAX_PIXELS = 200 * 10**9
MAX_BLOCK_PIXELS = 1 << 28
_WHOLE_JPEG_PIXELS = 1 << 23
_JPEG_TONE_PIXELS = 1 << 17
_SEQUENTIAL_DRIVERS = ("JPEG", "PNG")
_BORROWED_LOCK = threading.RLock()  # several rasters may borrow one dataset

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)  # plain images are welcome
logging.getLogger("rasterio").addHandler(logging.NullHandler())


def is_url(path: str | Path) -> bool:
    return str(path).startswith(("http://", "https://"))


def small_gdal_cache() -> AbstractContextManager[object]:
    """Levels keep their own tiles, so GDAL's default cache of 5% of RAM would only fill up."""
    env: AbstractContextManager[object] = rasterio.Env(GDAL_CACHEMAX=12 << 20)
    return env


class Raster:
    """Pixels and georeferencing. Open one with `Source.open`.

    `drivers`, if given, are the only formats to accept, and no file beside it is looked at.
    `borrowed` is a caller's open dataset, to read in place of the file; `path` then only names it.
    """

    def __init__(
        self,
        path: str | Path,
        bands: Sequence[int] | None = None,
        crs: CRS | None = None,
        drivers: Sequence[str] | None = None,
        borrowed: DatasetReader | None = None,
    ) -> None:
        self.path = str(path)
        self._given_crs, self._drivers, self._borrowed = crs, drivers, borrowed
        self._idle: defaultdict[int | None, list[DatasetReader]] = defaultdict(list)
        self._lock = threading.Lock()
        self._tone: Tone | None = None
        with self._dataset() as dataset:
            self._check(dataset)
            self.width: int = dataset.width
            self.height: int = dataset.height
            self.size = (self.width, self.height)
            self.driver: str = dataset.driver
            self.dtype: str = dataset.dtypes[0]
            self.band_count: int = dataset.count
            self.bands = choose_bands(dataset, self.path, bands)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the file. It is opened again if more is read."""
        with self._lock:
            for handles in self._idle.values():
                while handles:
                    handles.pop().close()

    @cached_property
    def placement(self) -> Placement | None:
        with self._dataset() as dataset:
            return find_placement(dataset, self.path, self._given_crs)

    @cached_property
    def gsd_cm(self) -> tuple[float, float] | None:
        """The ground width and height of the central pixel; None for a plain image."""
        if self.placement is None:
            return None
        gsd_cm = self.placement.gsd_cm(self.width / 2, self.height / 2)
        if not all(0 < side < math.inf for side in gsd_cm):
            raise InputError(
                f"The coordinates of {self.path} lie outside its CRS, {self.placement.crs.name}. "
                "Pass the right one as $source_crs.",
                "source_crs",
            )
        return gsd_cm

    @property
    def is_file(self) -> bool:
        """Whether `path` is a local file that holds just these pixels."""
        return self._borrowed is None and not is_url(self.path)

    def tags(self, namespace: str | None = None) -> dict[str, str]:
        with self._dataset() as dataset:
            return dict(dataset.tags(ns=namespace))

    @property
    def tone(self) -> Tone:
        """The curve from stored values to 8 bits. It is chosen when pixels are first wanted."""
        if self._tone is None:
            with self._dataset() as dataset:
                self._tone = self.bands.choose_tone(dataset)
        return self._tone

    def files(self) -> list[str]:
        """This file and those that it draws on."""
        with self._dataset() as dataset:
            return list(dataset.files)

    def level(self, step: float) -> Level:
        """The cheapest level whose pixels are no wider than `step` source pixels."""
        step = max(step, 1) * 1.01  # overviews of odd-sized images are not exact halves
        if self._is_small_jpeg(step):
            return self._whole_jpeg(int(math.log2(step)))
        tone, overview = self.tone, self._best_overview(step)
        with self._dataset(overview) as dataset:
            scale = (self.width / dataset.width, self.height / dataset.height)
            return StreamedLevel(
                partial(self._decode, tone, overview),
                Window(0, 0, dataset.width, dataset.height),
                scale,
                dataset.block_shapes[0],
                halvings=max(int(math.log2(step / scale[0])), 0),
                sequential=self.driver in _SEQUENTIAL_DRIVERS,
            )

    def _decode(self, tone: Tone, overview: int | None, window: Window) -> Pixels | None:
        with self._dataset(overview) as dataset:
            return self.bands.read(dataset, window, tone)

    def _is_small_jpeg(self, step: float) -> bool:
        plain = self.bands.rgb == (1, 2, 3) and self.bands.validity == "all"
        local = self.driver == "JPEG" and self.dtype == "uint8" and self.is_file
        decoded = self.width * self.height / 4 ** min(int(math.log2(step)), MAX_HALVINGS)
        return plain and local and decoded <= _WHOLE_JPEG_PIXELS

    def _whole_jpeg(self, halvings: int) -> Level:
        """One decoding gives both the level and the tone, which is judged at a fixed size."""
        spare = int(math.log(max(self.width * self.height / _JPEG_TONE_PIXELS, 1), 4))
        for_tone = min(spare, MAX_HALVINGS)
        first = min(halvings, for_tone if self._tone is None else MAX_HALVINGS)
        try:
            rgba = decode_jpeg(self.path, first)
        except (OSError, SyntaxError) as error:
            raise self._damaged(error) from error
        if self._tone is None:
            planes = halve(rgba, for_tone - first)[..., :3].transpose(2, 0, 1)
            self._tone = tone_of_8_bits(cut_into_pieces(planes))
        if self._tone != Tone():
            rgba = self._tone.apply(rgba)
            rgba[..., 3] = 255
        return ArrayLevel(halve(rgba, halvings - first), 1 << halvings)

    def _best_overview(self, step: float) -> int | None:
        if step < 2 or self.driver in _SEQUENTIAL_DRIVERS or self._borrowed is not None:
            return None
        with self._dataset() as dataset:
            factors, flags = dataset.overviews(self.bands.rgb[0]), dataset.mask_flag_enums
        for overview in reversed([i for i, factor in enumerate(factors) if factor <= step]):
            with self._dataset(overview) as dataset:
                keeps_mask = dataset.mask_flag_enums == flags
            if keeps_mask and not self._is_aliased(overview, factors[overview]):
                return overview
        return None

    def _is_aliased(self, overview: int, factor: int) -> bool:
        """Whether an overview was made by dropping pixels, which leaves it too rough."""
        side = min(max(256 // factor, 32), self.width // factor, self.height // factor)
        if factor > 32 or side < 8:
            return False
        for fraction in (0.5, 0.3, 0.7, 0.1, 0.9):
            col, row = (int((n // factor - side) * fraction) for n in (self.width, self.height))
            window = Window(col, row, col + side, row + side)
            stored = self._decode(self.tone, overview, window)
            if (
                stored is None
                or (full := self._decode(self.tone, None, window.scaled(factor, factor))) is None
            ):
                continue
            averaged = cv2.resize(full, (side, side), interpolation=cv2.INTER_AREA)
            rough, right = (cv2.Laplacian(a[..., 1], cv2.CV_32F).std() for a in (stored, averaged))
            return bool(rough > 1.35 * right + 1)
        return False

    @contextmanager
    def _dataset(self, overview: int | None = None) -> Iterator[DatasetReader]:
        # Listing a folder of thousands of photos for each one of them is slower than probing.
        listing = "EMPTY_DIR" if self._drivers else "TRUE"
        # GDAL's shortcut for whole PNGs does not notice a truncated file.
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=listing, GDAL_PNG_WHOLE_IMAGE_OPTIM="NO"):
            try:
                with self._handle(overview) as dataset:
                    yield dataset
            except (RasterioError, CPLE_BaseError) as error:  # rasterio lets some of GDAL's by
                raise self._damaged(error) from error

    @contextmanager
    def _handle(self, overview: int | None) -> Iterator[DatasetReader]:
        """A handle for this thread alone: GDAL's may serve only one at a time."""
        if self._borrowed is not None:
            with _BORROWED_LOCK:
                yield self._borrowed
            return
        with self._lock:
            idle = self._idle[overview]
            dataset = idle.pop() if idle else self._open(overview)
        try:
            yield dataset
        finally:
            idle.append(dataset)

    def _open(self, overview: int | None) -> DatasetReader:
        location = f"/vsicurl/{self.path}" if is_url(self.path) else Path(self.path).absolute()
        if isinstance(location, Path) and (obstacle := why_unreadable(location)):
            raise InputError(f"{self.path} {obstacle}.")
        options = {} if overview is None else {"overview_level": overview}
        try:
            return DatasetReader(str(location), driver=self._drivers, sharing=False, **options)
        except UnicodeEncodeError as error:
            raise InputError(f"The name {self.path!a} is not UTF-8. Rename the file.") from error
        except RasterioError as error:
            if "not recognized as" in str(error):
                raise InputError(f"{self.path} is not an image in a supported format.") from error
            raise InputError(f"Cannot open {self.path}: {reason(error)}.") from error

    def _check(self, dataset: DatasetReader) -> None:
        if not dataset.count:
            held = f"{len(dataset.subdatasets)} rasters. Export one as a GeoTIFF"
            raise InputError(f"{self.path} holds {held if dataset.subdatasets else 'no bands'}.")
        if max(dataset.shape) > MAX_SIDE_PX or math.prod(dataset.shape) > MAX_PIXELS:
            raise InputError(
                f"{self.path} is {dataset.width:,} x {dataset.height:,} px; the limits are "
                f"{MAX_SIDE_PX:,} px a side and {MAX_PIXELS // 10**9} gigapixels. Split it."
            )
        if math.prod(dataset.block_shapes[0]) > MAX_BLOCK_PIXELS:
            raise InputError(
                f"{self.path} is stored in blocks past the limit of {MAX_BLOCK_PIXELS >> 20} "
                "megapixels. Save it as a tiled GeoTIFF."
            )

    def _damaged(self, error: BaseException) -> InputError:
        return InputError(f"{self.path} is damaged or incomplete: {reason(error)}.")
