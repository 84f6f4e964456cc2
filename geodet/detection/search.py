"""Searching one input."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import shapely
from pyproj import CRS

from geodet.detection.findings import Findings, Look
from geodet.detection.options import Options
from geodet.errors import InputError
from geodet.imagery.placement import Placement, parse_crs, shapes_to_region
from geodet.imagery.raster import Raster, is_url
from geodet.imagery.view import View
from geodet.scanning.scale import Scale, find_scale, view_for
from geodet.scanning.scanner import Progress, Scanner, no_progress
from geodet.sources.finding import Input
from geodet.vector.reading import read_areas

if TYPE_CHECKING:
    from geodet.photos.photo import Photo


class Looker(Protocol):
    """`Search.look`, or what stands in for it: a cluster, or a journal in front of either."""

    def __call__(
        self, raster: Raster, photo: "Photo | None", progress: Progress, keypoints: bool = False
    ) -> Look | None: ...


class Search:
    """The options of a run, checked and resolved once for all its inputs."""

    def __init__(self, scanner: Scanner, options: Options) -> None:
        self.scanner = scanner
        self.options = options
        self.thresholds = scanner.card.thresholds(options.classes, options.threshold)
        self.nms_iou = scanner.card.nms_iou if options.nms_iou is None else options.nms_iou
        self.source_crs = parse_crs(options.source_crs, "--source-crs")
        self.crs = parse_crs(options.crs, "--crs")
        self.aoi = None if options.aoi is None else read_areas(options.aoi).geometry

    def open(self, path: str) -> Raster:
        return Raster(path, self.options.bands, self.source_crs, self.options.drivers)

    def photo(self, raster: Raster) -> "Photo | None":
        """What its tags say, if it is a camera's JPEG and has no georeferencing."""
        if raster.driver != "JPEG" or raster.placement or is_url(raster.path):
            return None
        from geodet.photos.reading import read_photo

        return read_photo(raster.path, (raster.width, raster.height), self.options.height_m)

    def prepare(self, raster: Raster, photo: "Photo | None" = None) -> tuple[Scale, View, Any]:
        """The raster's scale, the view that the model gets, and the area of interest in pixels."""
        region = None if self.aoi is None else self._region(raster, photo)
        if photo and photo.gsd_cm and self.options.gsd_cm is None:
            scale = Scale(photo.gsd_cm, "camera")
        else:
            scale = find_scale(raster, self.scanner, self.options.gsd_cm)
        return scale, view_for(raster, self.scanner.card, scale.gsd_cm), region

    def look(
        self, raster: Raster, photo: "Photo | None", progress: Progress, keypoints: bool = False
    ) -> Look | None:
        """None if it is outside the area of interest. `keypoints` is for linking photos."""
        scale, view, region = self.prepare(raster, photo)
        found = self.scanner.scan(view, self.thresholds, self.nms_iou, region, progress)
        if region is not None and region.is_empty:
            return None
        if not keypoints or photo is None or photo.obstacle:
            return Look(scale, found)
        from geodet.photos.keypoints import find_keypoints

        return Look(scale, found, find_keypoints(raster, view.level))

    def __call__(
        self, source: Input, progress: Progress = no_progress, look: Looker | None = None
    ) -> Findings:
        """A fault of the input is recorded, not raised, so that the other inputs go on."""
        if source.skip:
            return Findings(source)
        try:
            with self.open(source.path) as raster:
                placement, photo = raster.placement, self.photo(raster)
                seen = (look or self.look)(raster, photo, progress)
        except InputError as error:
            return Findings(source, error=str(error))
        if seen is None:
            return Findings(Input(source.path, source.name, "outside the area of interest"))
        size, unplaced = (raster.width, raster.height), photo.obstacle if photo else None
        return Findings(source, seen.detections, size, seen.scale, placement, None, photo, unplaced)

    @cached_property
    def aoi_in_degrees(self) -> Any:
        return shapes_to_region(self.aoi, Placement(CRS(4326), np.asarray, np.asarray), "a photo")

    def _region(self, raster: Raster, photo: "Photo | None") -> Any:
        if photo is None or photo.obstacle:
            region = shapes_to_region(self.aoi, raster.placement, raster.path)
            return region & shapely.box(0, 0, raster.width, raster.height)
        # Where a photo lies is not settled yet, so it is searched whole or not at all.
        near = self.aoi_in_degrees.intersects(shapely.Polygon(photo.surroundings))
        return None if near else shapely.Polygon()
