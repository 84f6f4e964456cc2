"""`geodet detect`"""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from . import options as o
from .printing import complain, print_json

if TYPE_CHECKING:
    from geodet.detection.batch import Batch


def detect(
    sources: o.Sources,
    output: o.Output,
    model: o.Model = None,
    classes: o.Classes = None,
    threshold: o.Threshold = None,
    nms_iou: Annotated[
        float | None, Option(metavar="X", help="Boxes of a class that overlap more are one object.")
    ] = None,
    gsd_cm: o.GsdCm = None,
    height_m: o.HeightM = None,
    bands: o.Bands = None,
    aoi: o.Aoi = None,
    source_crs: o.SourceCrs = None,
    crs: Annotated[
        str | None, Option("--crs", metavar="CRS", help="The result's CRS. Default: the imagery's.")
    ] = None,
    layer: o.Layer = None,
    preview: Annotated[
        Path | None, Option(metavar="PNG", help="Also draw the boxes on the imagery.")
    ] = None,
    chip_size: o.ChipSize = None,
    device: o.Device = "auto",
    workers: o.Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    ] = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
    progress: o.Progress = None,
) -> None:
    """Find objects and write them as a map layer."""
    from geodet.detection.api import detect_batch
    from geodet.detection.destination import Destination
    from geodet.detection.options import SearchOptions
    from geodet.sources.finding import find_sources
    from geodet.sources.source import ReadOptions

    reading = ReadOptions.parse(
        bands=bands, source_crs=source_crs, gsd_cm=gsd_cm, height_m=height_m
    )
    options = SearchOptions.parse(
        classes=classes,
        threshold=threshold,
        nms_iou=nms_iou,
        aoi=aoi,
        crs=crs,
        chip_size=chip_size,
        device=device,
        workers=workers,
        scheduler=scheduler,
    )
    destination = Destination.parse(output, layer=layer, preview=preview, overwrite=overwrite)
    found = find_sources(sources, reading)
    batch = detect_batch(found, options, model, destination, [aoi] if aoi else [], progress)
    for error in batch.errors:
        complain(error)
    if json:
        print_json({"output": str(output), **batch.summary()})
    else:
        _print_summary(batch, output)
    raise Exit(1 if batch.errors else 0)


def _print_summary(batch: "Batch", output: Path) -> None:
    from geodet.detection.notices import by_reason
    from geodet.detection.outcomes import status_of
    from geodet.sources.finding import Skipped

    skipped = (each for each in batch.outcomes if isinstance(each, Skipped))
    for names, why in by_reason((each.source.name, each.reason) for each in skipped):
        print(f"Skipped {names}: {why}.", file=sys.stderr)
    if len(batch.outcomes) > 1:
        statuses = Counter(map(status_of, batch.outcomes))
        tally = ", ".join(f"{status} {count}" for status, count in statuses.most_common())
        print(f"{len(batch.outcomes)} files: {tally}")
    if batch.outvoted:
        print(f"Boxes outvoted by photos that show nothing there: {batch.outvoted}")
    result = batch.result
    counts = ", ".join(f"{name}: {count}" for name, count in result.counts.items())
    place = " (in pixels, not on a map)" if result.objects.crs is None else ""
    if len(result.unlocated):
        place = f" (and {len(result.unlocated)} boxes not located)"
    print(f"{counts}{place} -> {output}")
