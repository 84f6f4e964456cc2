"""`geodet evaluate`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as o
from .printing import print_json, print_table


def evaluate(
    data: o.Data,
    labels: o.Labels = None,
    aoi: o.LabelledAoi = None,
    class_field: o.ClassField = None,
    model: o.Model = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Score a result of detect, or COCO results.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, valid, test or all. Default: held out.")
    ] = None,
    gsd_cm: o.GsdCm = None,
    bands: o.Bands = None,
    source_crs: o.SourceCrs = None,
    threshold: o.Threshold = None,
    precision: Annotated[
        float | None, Option(metavar="P", help="Recommend the threshold for this precision.")
    ] = None,
    recall: Annotated[
        float | None, Option(metavar="R", help="Recommend the threshold for this recall.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="Write hits, misses and false alarms."),
    ] = None,
    report: Annotated[Path | None, Option(metavar="HTML", help="Write a report.")] = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    json: o.Json = False,
    progress: o.Progress = None,
) -> None:
    """Score a model, or saved predictions, against labels."""
    from geodet.evaluation.api import evaluate

    evaluation = evaluate(
        data,
        labels=labels,
        aoi=aoi,
        class_field=class_field,
        model=model,
        predictions=predictions,
        split=split,
        gsd_cm=gsd_cm,
        bands=bands,
        source_crs=source_crs,
        threshold=threshold,
        precision=precision,
        recall=recall,
        output=output,
        report=report,
        device=device,
        overwrite=overwrite,
        progress=progress,
    )
    if json:
        print_json(evaluation.to_dict())
    else:
        scored = f"{evaluation.subject} on {evaluation.data}, split {evaluation.split}"
        print(f"{scored}, by the IoU of {evaluation.iou} boxes:")
        print_table(evaluation.table())
