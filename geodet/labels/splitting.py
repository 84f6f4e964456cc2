"""Holding data out by place, so that a score says something about new ground."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import shapely

from geodet.labels.dataset import Dataset, Scene

_HELD_OUT = 0.2
_FEW_IMAGES = 5


def with_splits(dataset: Dataset) -> Dataset:
    """The data set with every scene in a split, and some in `valid`."""
    fixed = [scene for scene in dataset.scenes if scene.split in ("valid", "test")]
    free = [replace(s, split="train") for s in dataset.scenes if s.split in (None, "train")]
    if not free:  # one folder that happens to be called "valid" or "test"
        first = "valid" if dataset.split("valid") else "test"
        free = [replace(scene, split="train") for scene in dataset.split(first)]
        fixed = [scene for scene in fixed if scene.split != first]
    if not any(scene.split == "valid" for scene in fixed):
        # Each folder gives its share, so that every source and class is validated.
        folders = groupby(free, key=lambda scene: (scene.path.parent, scene.labelled))
        free = [part for _, scenes in folders for part in _hold_out(list(scenes))]
    return replace(dataset, scenes=free + fixed)


def _hold_out(scenes: list[Scene]) -> list[Scene]:
    places = sorted({_place(scene) for scene in scenes if scene.objects})
    if len(places) < _FEW_IMAGES:
        return [part for scene in scenes for part in _cut(scene)]
    # Neighbouring names are neighbouring ground, so hold out a few runs, not scattered images.
    runs = np.array_split(np.arange(len(places)), 5 if len(places) < 20 else 10)
    spans = [(places[run[0]], places[run[-1]]) for run in runs[2 :: round(1 / _HELD_OUT)]]
    return [
        replace(scene, split="valid") if any(a <= _place(scene) <= b for a, b in spans) else scene
        for scene in scenes
    ]


def _place(scene: Scene) -> str:
    """Roboflow names its augmented copies of one image NAME.rf.HASH."""
    return scene.path.stem.partition(".rf.")[0]


def _cut(scene: Scene) -> list[Scene]:
    """One straight cut across the labelled area, with about a fifth of the objects beyond it."""
    if len(scene.objects) < 2:
        return [scene]
    points = scene.object_boxes.centres
    axis = int(np.ptp(points, axis=0).argmax())
    along = np.sort(points[:, axis])
    # Of the gaps near the right share, a wide one: a cut along a planted row would halve each tree.
    off_share = np.abs(np.arange(len(along) - 1, 0, -1) / len(along) - _HELD_OUT)
    gap = int((np.diff(along) * np.exp(-0.5 * (off_share / 0.04) ** 2)).argmax())
    near, far = ([0.0, 0.0, *scene.size] for _ in range(2))
    near[axis + 2] = far[axis] = along[gap : gap + 2].mean() + 1e-6
    return [
        scene.inside(shapely.box(*near)),
        replace(scene.inside(shapely.box(*far)), split="valid"),
    ]
