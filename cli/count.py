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
    from geodet.analysis.counting import tally
    from geodet.vector.writing import Target

    target = Target.of(output, layer, overwrite)
    summary = tally(detections, zones, target, classes, threshold).summary()
    if json:
        print_json({"output": str(output), **summary})
        return
    counts = ", ".join(f"{name or 'objects'}: {n}" for name, n in summary["counts"].items())
    place = f"{summary['zones']} zones" if summary["zones"] > 1 else "1 zone"
    if summary["not_searched"]:
        place += f", {summary['not_searched']} not searched"
    if summary["partly_searched"]:
        place += f", {summary['partly_searched']} only partly searched"
    outside = f" (and {summary['outside']} in no zone)" if summary["outside"] else ""
    print(f"{counts} in {place}{outside} -> {output}")
