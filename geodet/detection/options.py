"""The settings of a detection run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from geodet.arguments import check_range, split_names
from geodet.errors import UsageError

CHIP_SIZES = (64, 4096)
MAX_WORKERS = 256


@dataclass(frozen=True)
class Options:
    """One field for each option of `geodet detect` that shapes the work. None means automatic."""

    classes: Sequence[str] | None = None
    threshold: float | None = None
    nms_iou: float | None = None
    gsd_cm: float | None = None
    height_m: float | None = None
    bands: Sequence[int] | None = None
    aoi: str | Path | None = None
    source_crs: str | None = None
    crs: str | None = None
    chip_size: int | None = None
    device: str = "auto"
    workers: int | None = None
    scheduler: str | None = None
    drivers: Sequence[str] | None = None
    """For untrusted files: the only GDAL formats to accept."""

    def __post_init__(self) -> None:
        check_range("--threshold", self.threshold, 0.001, 1)
        check_range("--nms-iou", self.nms_iou, 0, 1)
        check_range("--gsd-cm", self.gsd_cm, 0.01, 1e6)
        check_range("--height-m", self.height_m, 1, 20_000)
        check_range("--chip-size", self.chip_size, *CHIP_SIZES)
        check_range("--workers", self.workers, 1, MAX_WORKERS)
        if self.bands is not None and len(self.bands) not in (1, 3):
            raise UsageError("--bands takes three band numbers, as in 3,2,1, or one for grey.")

    def with_lists(
        self, classes: str | Sequence[str] | None, bands: str | Sequence[int] | None
    ) -> Self:
        """Set the two options that may be written as `a,b,c`."""
        if isinstance(classes, str):
            classes = split_names(classes)
        if isinstance(bands, str):
            if not all(band.strip().isdecimal() for band in bands.split(",")):
                raise UsageError(f"--bands takes band numbers, as in 3,2,1, not {bands!r}.")
            bands = [int(band) for band in bands.split(",")]
        return replace(self, classes=classes, bands=bands)
