"""The files that a search leaves."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pyproj import CRS

from geodet.detection.batch import Batch
from geodet.drawing.preview import PREVIEW_IMAGES, Panel, check_preview_name, write_preview
from geodet.errors import InputError, UsageError
from geodet.files import check_target
from geodet.sources.source import Source
from geodet.vector.writing import Target


@dataclass(frozen=True)
class Destination:
    target: Target | None = None
    preview: Path | None = None
    overwrite: bool = False

    @classmethod
    def parse(
        cls,
        output: str | Path | None,
        *,
        layer: str | None = None,
        preview: str | Path | None = None,
        overwrite: bool = False,
    ) -> Self:
        target = None if output is None else Target.of(output, layer, overwrite)
        return cls(target, None if preview is None else check_preview_name(preview), overwrite)

    def check(
        self, sources: Sequence[Source], other_inputs: Iterable[str | Path], crs: CRS | None
    ) -> None:
        """Refuse what could not be written, before any work is done."""
        inputs = [*(each.path for each in sources), *other_inputs]
        if self.preview:
            check_target(self.preview, self.overwrite, inputs)
        if self.target:
            self.target.check(inputs)
        if self.target and self.target.driver == "GeoJSON":
            if crs not in (None, "EPSG:4326", "OGC:CRS84"):
                message = "GeoJSON is always in longitude and latitude. Leave out $crs."
                raise UsageError(message, "crs")
            # The search reports a source that cannot be opened.
            with suppress(InputError), sources[0].open() as first:
                if placement := first.raster.placement:
                    self.target.check_crs(placement.crs)

    def write(self, batch: Batch, names: Sequence[str]) -> None:
        """`names` are those of the model's classes."""
        if self.target:
            batch.result.write(self.target)
        if self.preview:
            richest = sorted(batch.scanned, key=lambda each: -len(each.detections))[:PREVIEW_IMAGES]
            panels = [Panel(each.source, each.detections, each.object_ids) for each in richest]
            write_preview(self.preview, panels, names, self.overwrite)
