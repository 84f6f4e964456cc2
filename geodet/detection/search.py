"""Searching one input."""

from typing import Any

import shapely

from geodet.detection.findings import Findings
from geodet.detection.inputs import Input
from geodet.detection.options import Options
from geodet.detection.scale import Scale, find_scale, view_for
from geodet.detection.scanner import Progress, Scanner, no_progress
from geodet.errors import InputError
from geodet.imagery.placement import parse_crs, shapes_to_region
from geodet.imagery.raster import Raster
from geodet.imagery.view import View
from geodet.vector.reading import read_areas


class Search:
    """The options of a run, checked and resolved once for all its inputs."""

    def __init__(self, scanner: Scanner, options: Options) -> None:
        self.scanner = scanner
        self.options = options
        self.thresholds = scanner.card.thresholds(options.classes, options.threshold)
        self.source_crs = parse_crs(options.source_crs, "--source-crs")
        self.crs = parse_crs(options.crs, "--crs")
        self.aoi = None if options.aoi is None else read_areas(options.aoi).geometry

    def open(self, path: str) -> Raster:
        return Raster(path, self.options.bands, self.source_crs, self.options.drivers)

    def prepare(self, raster: Raster) -> tuple[Scale, View, Any]:
        """The raster's scale, the view that the model gets, and the area of interest in pixels."""
        region = None
        if self.aoi is not None:
            region = shapes_to_region(self.aoi, raster.placement, raster.path)
            region &= shapely.box(0, 0, raster.width, raster.height)
        scale = find_scale(raster, self.scanner, self.options.gsd_cm)
        return scale, view_for(raster, self.scanner.card, scale.gsd_cm), region

    def __call__(self, source: Input, progress: Progress = no_progress) -> Findings:
        """A fault of the input is recorded, not raised, so that the other inputs go on."""
        if source.skip:
            return Findings(source)
        try:
            with self.open(source.path) as raster:
                placement = raster.placement
                scale, view, region = self.prepare(raster)
                found = self.scanner.scan(
                    view, self.thresholds, self.options.nms_iou, region, progress
                )
        except InputError as error:
            return Findings(source, error=str(error))
        if region is not None and region.is_empty:
            return Findings(Input(source.path, source.name, "outside the area of interest"))
        return Findings(source, found, (raster.width, raster.height), scale, placement)
