"""`geodet count`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options as o
from .printing import print_json


def count(
    detections: Annotated[Path, Argument(metavar="DETECTIONS", help="A result of geodet detect.")],
    zones: Annotated[
        Path, Option(metavar="FILE", help="Polygons to count in. FILE:LAYER names a layer.")
    ],
    output: o.Output,
    classes: o.Classes = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="The lowest confidence. Default: count all.")
    ] = None,
    layer: o.Layer = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Count objects per zone and class, with their density per hectare."""
    from geodet.analysis.counting import count_run
    from geodet.vector.writing import Target

    tally = count_run(detections, zones, Target.of(output, layer, overwrite), classes, threshold)
    if json:
        print_json({"output": str(output), **tally.summary()})
        return
    counts = ", ".join(f"{name or 'objects'}: {number}" for name, number in tally.counts.items())
    place = f"{tally.zones} zones" if tally.zones > 1 else "1 zone"
    outside = f" (and {tally.outside} in no zone)" if tally.outside else ""
    print(f"{counts} in {place}{outside} -> {output}")
