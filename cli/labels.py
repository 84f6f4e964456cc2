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
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the table as CSV.")] = None,
    preview: Annotated[
        Path | None, Option(metavar="PNG", help="Draw a sheet of images with their labels.")
    ] = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Check, summarise and draw a labelled data set."""
    from geodet.training.review import review_labels

    review = review_labels(data, labels, aoi, class_field, gsd_cm, csv, preview, overwrite)
    if json:
        print_json(review.to_dict())
        return
    cells = [[str(value) for value in row.values()] for row in review.rows]
    print_table([list(review.rows[0]), *cells], text_columns=2)
    print(f"\n{review.plan}\n\n{len(review.problems)} problem(s)", *review.problems, sep="\n  ")
