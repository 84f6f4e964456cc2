"""The settings of a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import geopandas
from pyproj import CRS

from geodet.arguments import check_range, class_list
from geodet.imagery.placement import parse_crs
from geodet.vector.areas import read_areas
from geodet.vector.reading import LayerLike

CHIP_SIZES = (64, 4096)
MAX_WORKERS = 256


@dataclass(frozen=True)
class SearchOptions:
    """The options of `geodet detect` that say what to find, and with what. None means automatic."""

    classes: list[str] | None = None
    threshold: float | None = None
    nms_iou: float | None = None
    aoi: geopandas.GeoSeries | None = None
    crs: CRS | None = None
    chip_size: int | None = None
    device: str = "auto"
    workers: int | None = None
    scheduler: str | None = None

    @classmethod
    def parse(
        cls,
        *,
        classes: str | Sequence[str] | None = None,
        threshold: float | None = None,
        nms_iou: float | None = None,
        aoi: LayerLike | None = None,
        crs: str | int | CRS | None = None,
        chip_size: int | None = None,
        device: str = "auto",
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> Self:
        """From options as users give them. Raises a `UsageError` for a senseless one."""
        check_range("threshold", threshold, 0.001, 1)
        check_range("nms_iou", nms_iou, 0, 1)
        check_range("chip_size", chip_size, *CHIP_SIZES)
        check_range("workers", workers, 1, MAX_WORKERS)
        return cls(
            classes=class_list(classes),
            threshold=threshold,
            nms_iou=nms_iou,
            aoi=None if aoi is None else read_areas(aoi, "aoi").geometry,
            crs=parse_crs(crs, "crs"),
            chip_size=chip_size,
            device=device,
            workers=workers,
            scheduler=scheduler,
        )
