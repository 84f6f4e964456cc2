"""`geodet train`"""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as o
from .printing import print_table


def train(
    data: o.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="A .geodet file.")],
    labels: o.Labels = None,
    aoi: o.LabelledAoi = None,
    class_field: o.ClassField = None,
    gsd_cm: o.GsdCm = None,
    bands: o.Bands = None,
    source_crs: o.SourceCrs = None,
    preset: Annotated[
        str, Option(metavar="fast|accurate|baseline", help="The network and its recipe.")
    ] = "fast",
    from_model: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Start from this model.")
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="Finish within this time, and use all of it.")
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Batches to train on.")] = None,
    trainable_stages: Annotated[
        int | None, Option(metavar="N", help="Train only the backbone's last N of 5 stages.")
    ] = None,
    augment: Annotated[bool, Option(help="Vary the pose, scale and colour of crops.")] = True,
    seed: Annotated[int, Option(metavar="N", min=0, help="Runs with one seed repeat.")] = 0,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    progress: o.Progress = None,
) -> None:
    """Train a detector on your labels. Run it again to resume after an interruption."""
    started = time.monotonic()
    from geodet.training.api import train

    trained = train(
        data,
        output,
        labels=labels,
        aoi=aoi,
        class_field=class_field,
        gsd_cm=gsd_cm,
        bands=bands,
        source_crs=source_crs,
        preset=preset,
        from_model=from_model,
        minutes=minutes,
        steps=steps,
        trainable_stages=trainable_stages,
        augment=augment,
        seed=seed,
        device=device,
        overwrite=overwrite,
        progress=progress,
        started=started,
    )
    roles = {"valid": "which chose the checkpoint and thresholds", "test": "which chose nothing"}
    for evaluation in trained.evaluations:
        print(f"On the {evaluation.split} split, {roles[evaluation.split]}:")
        print_table(evaluation.table())
    if (before := trained.base_map50) is not None:
        after = trained.evaluations[0].map50
        verdict = "better than" if after > before else "NO BETTER than"
        print(f"The new model is {verdict} {from_model}: AP50 {after:.3f} against {before:.3f}.")
    print(f"{trained.history.step} steps -> {output}, {trained.report}")
