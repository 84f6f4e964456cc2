"""`geodet labels`: a data set as training would see it."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from geodet.boxes import sizes
from geodet.drawing.preview import check_preview_name
from geodet.files import check_target, replacing
from geodet.labels.dataset import SPLITS, Dataset, Problem
from geodet.labels.loading import load_dataset
from geodet.labels.sheet import write_sheet
from geodet.labels.splitting import with_splits
from geodet.training.design import anchor_coverage, design_card
from geodet.training.presets import PRESETS
from geodet.training.recipe import recipe_setting
from geodet.vector.writing import write_csv


@dataclass(frozen=True)
class Review:
    rows: list[dict[str, Any]]
    """One for each split and class, with box sizes as the longer side in source pixels."""
    plan: str
    anchor_coverage: float
    problems: list[Problem]

    def to_dict(self) -> dict[str, Any]:
        problems = [problem._asdict() for problem in self.problems]
        return {"rows": self.rows, "anchor_coverage": self.anchor_coverage, "problems": problems}


def review_labels(
    data: Path,
    labels: Path | None,
    aoi: Path | None,
    class_field: str | None,
    gsd_cm: float | None,
    csv: Path | None,
    preview: Path | None,
    overwrite: bool,
) -> Review:
    dataset = load_dataset(data, labels, aoi, gsd_cm, class_field)
    inputs = [*filter(None, (data, labels, aoi)), *(scene.path for scene in dataset.scenes)]
    for path in filter(None, (csv, preview and check_preview_name(preview))):
        check_target(path, overwrite, inputs)
    if any(scene.split in (None, "train") for scene in dataset.scenes):
        dataset = with_splits(dataset)

    scenes = dataset.split("train") or dataset.scenes
    resolution = recipe_setting(dataset, "gsd_cm")
    card, shapes = design_card("", dataset.classes, scenes, PRESETS["fast"], gsd_cm=resolution)
    assert card.architecture is not None
    coverage = anchor_coverage(shapes, card.architecture)
    strides = ", ".join(map(str, card.architecture.strides))
    plan = (
        f"Training would work at {card.scale_text}, with anchors at stride {strides}. "
        f"They cover {coverage:.1%} of the objects at IoU 0.5; the rest take their nearest."
    )
    review = Review(_rows(dataset), plan, coverage, dataset.problems)
    if csv:
        with replacing(csv) as draft:
            write_csv(pandas.DataFrame(review.rows), draft)
    if preview:
        write_sheet(dataset, preview)
    return review


def _rows(dataset: Dataset) -> list[dict[str, Any]]:
    rows = []
    for split in SPLITS:
        scenes = dataset.split(split)
        boxes, images = defaultdict(list), defaultdict(set)
        for scene in scenes:
            images["(all)"].add(scene.path)
            for label in scene.objects:
                images[label.name].add(scene.path)
                boxes[label.name].append(label.box)
                boxes["(all)"].append(label.box)
        for name in [*dataset.classes, "(all)"] if scenes else []:
            lengths = sizes(np.array(boxes[name] or [(0, 0, 0, 0)])).max(axis=1)
            spread = np.percentile(lengths, [0, 50, 100]).round(1).tolist()
            counts = {"images": len(images[name]), "objects": len(boxes[name])}
            lengths_px = dict(zip(("min_px", "median_px", "max_px"), spread, strict=True))
            rows.append({"split": split, "class": name, **counts, **lengths_px})
    return rows
