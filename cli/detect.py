"""`geodet detect`"""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from . import options as o
from .printing import complain, print_json

if TYPE_CHECKING:
    from geodet.detection.run import Run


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
    from geodet.detection.api import detect_run
    from geodet.detection.options import Options
    from geodet.detection.outputs import Outputs

    options = Options(
        threshold=threshold,
        nms_iou=nms_iou,
        gsd_cm=gsd_cm,
        height_m=height_m,
        aoi=aoi,
        source_crs=source_crs,
        crs=crs,
        chip_size=chip_size,
        device=device,
        workers=workers,
        scheduler=scheduler,
    ).with_lists(classes, bands)
    outputs = Outputs.of(output, layer, preview, overwrite)
    run = detect_run(sources, options, model, outputs, progress)
    for error in run.errors:
        complain(error)
    if json:
        print_json({"output": str(output), **run.summary()})
    else:
        _print_summary(run, output)
    raise Exit(1 if run.errors else 0)


def _print_summary(run: "Run", output: Path) -> None:
    from geodet.detection.notices import by_reason

    for names, why in by_reason((each.input.name, each.input.skip) for each in run.findings):
        print(f"Skipped {names}: {why}.", file=sys.stderr)
    if len(run.findings) > 1:
        statuses = Counter(each.status for each in run.findings)
        tally = ", ".join(f"{status} {count}" for status, count in statuses.most_common())
        print(f"{len(run.findings)} files: {tally}")
    counts = ", ".join(f"{name}: {count}" for name, count in run.counts.items())
    place = " (in pixels, not on a map)" if run.objects.crs is None else ""
    if run.unlocated:
        place = f" (and {run.unlocated} boxes not located)"
    print(f"{counts}{place} -> {output}")
