"""`geodet labels`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as o
from .printing import print_json, print_table


def labels(
    data: o.Data,
    labels: o.Labels = None,
    aoi: o.LabelledAoi = None,
    class_field: o.ClassField = None,
    gsd_cm: o.GsdCm = None,
    bands: o.Bands = None,
    source_crs: o.SourceCrs = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the table as CSV.")] = None,
    preview: Annotated[
        Path | None, Option(metavar="PNG", help="Draw a sheet of images with their labels.")
    ] = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Check, summarise and draw a labelled data set."""
    from geodet.labels.loading import load_dataset
    from geodet.sources.source import ReadOptions
    from geodet.training.summary import summarise_labels

    reading = ReadOptions.parse(bands=bands, source_crs=source_crs, gsd_cm=gsd_cm)
    dataset = load_dataset(data, labels, aoi=aoi, class_field=class_field, reading=reading)
    summary = summarise_labels(dataset, csv, preview, overwrite)
    if json:
        print_json(summary.to_dict())
        return
    cells = [[str(value) for value in row.values()] for row in summary.rows]
    print_table([list(summary.rows[0]), *cells], text_columns=2)
    print(f"\n{summary.plan}\n\n{len(summary.problems)} problem(s)", *summary.problems, sep="\n  ")
