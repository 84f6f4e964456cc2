"""Searching one source."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import shapely
from pyproj import CRS

from geodet.arrays import Floats
from geodet.detection.options import SearchOptions
from geodet.imagery.placement import region_on_map, shapes_to_region
from geodet.imagery.view import View
from geodet.progress import Progress
from geodet.scanning.scale import find_scale, search_view
from geodet.scanning.scanner import Scanner, ScanResult
from geodet.sources.source import Imagery, Scale

if TYPE_CHECKING:
    from geodet.photos.keypoints import Keypoints


class SourceScan(NamedTuple):
    """The costly part of searching a source: what a journal keeps, and what a worker sends."""

    scale: Scale
    result: ScanResult
    keypoints: "Keypoints | None" = None


ScanFunction: TypeAlias = Callable[[Imagery, Progress], SourceScan]
"""`Search.scan`, or what stands in for it: a cluster, or a journal in front of either."""


@dataclass
class Search:
    """A scanner with the options of one run."""

    scanner: Scanner
    options: SearchOptions
    keypoints: bool = False
    """Whether to find the keypoints of photos, for matching them with each other."""

    def __post_init__(self) -> None:
        card, options = self.scanner.card, self.options
        self.thresholds = card.thresholds(options.classes, options.threshold)
        self.nms_iou = card.nms_iou if options.nms_iou is None else options.nms_iou

    def view(self, imagery: Imagery) -> tuple[Scale, View]:
        """The imagery's scale, and the imagery as the model is to see it."""
        scale = self._until_matched(imagery) or find_scale(imagery, self.scanner)
        return scale, search_view(imagery, self.scanner.card, scale)

    def region(self, imagery: Imagery) -> shapely.Geometry | None:
        """The area of interest in pixels: None for all of the image, and empty for none of it."""
        if self.options.aoi is None:
            return None
        raster, photo = imagery.raster, imagery.photo
        if photo is None or photo.obstacle:
            region = shapes_to_region(self.options.aoi, raster.placement, raster.path)
            return region & shapely.box(0, 0, *raster.size)
        # Where a photo lies is not settled yet, so it is searched whole or not at all.
        near = self._aoi_in_degrees.intersects(shapely.Polygon(photo.surroundings))
        return None if near else shapely.Polygon()

    def scan(self, imagery: Imagery, progress: Progress) -> SourceScan:
        scale, view = self.view(imagery)
        region = self.region(imagery)
        result = self.scanner.scan(view, self.thresholds, self.nms_iou, region, progress)
        if not self.keypoints or imagery.photo is None or imagery.photo.obstacle:
            return SourceScan(scale, result)
        from geodet.photos.keypoints import find_keypoints

        return SourceScan(scale, result, find_keypoints(imagery.raster, view.level))

    def rescan(self, imagery: Imagery, scale: Scale | None, rotation: Floats | None) -> SourceScan:
        """Search a photo again. None stands for an estimated scale, and for the tags' rotation."""
        scale = scale or find_scale(imagery, self.scanner)
        view = search_view(imagery, self.scanner.card, scale, rotation)
        return SourceScan(scale, self.scanner.scan(view, self.thresholds, self.nms_iou))

    def _until_matched(self, imagery: Imagery) -> Scale | None:
        """A first scale for a cropped photo, whose true one the other photos will tell."""
        photo, preferred = imagery.photo, self.scanner.card.gsd_cm
        if imagery.scale or not self.keypoints or photo is None or photo.obstacle or not preferred:
            return None
        assert photo.height_m is not None
        gsd_cm = min(*photo.gsd_cm_at(photo.height_m), preferred)
        return Scale((gsd_cm, gsd_cm), "guess")

    @cached_property
    def _aoi_in_degrees(self) -> shapely.Geometry:
        return region_on_map(self.options.aoi, CRS(4326), "a photo")
