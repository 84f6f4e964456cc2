"""The files that a detection run leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from geodet.detection.run import Run
from geodet.detection.search import Search
from geodet.drawing.preview import PREVIEW_IMAGES, Panel, check_preview_name, write_preview
from geodet.errors import UsageError
from geodet.files import check_target
from geodet.sources.finding import Input
from geodet.vector.writing import Target


@dataclass(frozen=True)
class Outputs:
    target: Target | None
    preview: Path | None
    overwrite: bool

    @classmethod
    def of(
        cls,
        output: str | Path | None,
        layer: str | None,
        preview: str | Path | None,
        overwrite: bool,
    ) -> Self:
        target = None if output is None else Target.of(output, layer, overwrite)
        return cls(target, None if preview is None else check_preview_name(preview), overwrite)

    def check(self, search: Search, inputs: Sequence[Input]) -> None:
        """Refuse what could not be written, before any work is done."""
        paths = [each.path for each in inputs if not each.skip]
        if self.preview:
            check_target(self.preview, self.overwrite, paths)
        if self.target:
            self.target.check([*paths, *filter(None, [search.options.aoi])])
            if self.target.driver == "GeoJSON" and search.crs not in (
                None,
                "EPSG:4326",
                "OGC:CRS84",
            ):
                raise UsageError("GeoJSON is always in longitude and latitude. Leave out --crs.")

    def write(self, search: Search, run: Run) -> None:
        if self.target:
            whole = run.objects if self.target.holds_layers else run.with_unlocated()
            self.target.write(whole, run.companions, run.metadata(), list(run.thresholds))
        if self.preview:
            searched = (each for each in run.findings if each.scale is not None)
            richest = sorted(searched, key=lambda each: -len(each.detections))[:PREVIEW_IMAGES]
            pictures = [
                Panel(search.open(f.input.path), f.detections, f.input.name, f.object_ids)
                for f in richest
            ]
            write_preview(self.preview, pictures, search.scanner.card.names)
