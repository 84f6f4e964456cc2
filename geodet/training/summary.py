"""`geodet labels`: a data set as training would see it."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from geodet.drawing.preview import check_preview_name
from geodet.files import check_target, replacing
from geodet.labels.contact_sheet import write_contact_sheet
from geodet.labels.dataset import SPLITS, Dataset, Problem
from geodet.training.design import anchor_coverage
from geodet.training.plan import TrainingOptions, plan_training
from geodet.vector.tables import write_csv


@dataclass(frozen=True)
class LabelSummary:
    rows: list[dict[str, Any]]
    """One for each split and class, with box sizes as the longer side in source pixels."""
    plan: str
    anchor_coverage: float
    problems: list[Problem]

    def to_dict(self) -> dict[str, Any]:
        problems = [problem._asdict() for problem in self.problems]
        return {"rows": self.rows, "anchor_coverage": self.anchor_coverage, "problems": problems}


def summarise_labels(
    dataset: Dataset, csv: Path | None, preview: Path | None, overwrite: bool
) -> LabelSummary:
    """`csv` gets the rows, and `preview` a contact sheet."""
    for path in filter(None, (csv, preview and check_preview_name(preview))):
        check_target(path, overwrite, dataset.files)
    plan = plan_training(dataset, "", TrainingOptions())
    if any(scene.split in (None, "train") for scene in dataset.scenes):
        dataset = plan.dataset  # but one that is only for scoring is shown as it is

    card = plan.card
    assert card.architecture is not None
    coverage = anchor_coverage(plan.boxes, card.architecture)
    strides = ", ".join(map(str, card.architecture.strides))
    text = (
        f"Training would find {'rotated' if card.rotated else 'upright'} boxes at "
        f"{card.scale_text}, with anchors at stride {strides}. "
        f"They cover {coverage:.1%} of the objects at IoU 0.5; the rest take their nearest."
    )
    summary = LabelSummary(_rows(dataset), text, coverage, dataset.problems)
    if csv:
        with replacing(csv, overwrite) as draft:
            write_csv(pandas.DataFrame(summary.rows), draft)
    if preview:
        write_contact_sheet(dataset, preview, overwrite)
    return summary


def _rows(dataset: Dataset) -> list[dict[str, Any]]:
    rows = []
    for split in SPLITS:
        scenes = dataset.split(split)
        lengths, images = defaultdict(list), defaultdict(set)
        for scene in scenes:
            images["(all)"].add(scene.path)
            for label, length in zip(scene.objects, scene.object_boxes.lengths, strict=True):
                images[label.name].add(scene.path)
                lengths[label.name].append(length)
                lengths["(all)"].append(length)
        for name in [*dataset.classes, "(all)"] if scenes else []:
            spread = np.percentile(lengths[name] or [0], [0, 50, 100]).round(1).tolist()
            counts = {"images": len(images[name]), "objects": len(lengths[name])}
            lengths_px = dict(zip(("min_px", "median_px", "max_px"), spread, strict=True))
            rows.append({"split": split, "class": name, **counts, **lengths_px})
    return rows
