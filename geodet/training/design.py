"""Choosing the scale, pyramid levels and anchors that suit a set of labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geodet.arrays import Floats
from geodet.boxes import iou, sizes, to_corner_form
from geodet.errors import InputError
from geodet.imagery.raster import Raster
from geodet.imagery.window import round_up
from geodet.labels.dataset import Scene
from geodet.models.card import Card, ClassInfo
from geodet.network.architecture import Architecture
from geodet.training.presets import Preset
from geodet.training.sampling import Patch

_SMALL_OBJECT_PX = 14
_STRIDES = np.array([8, 16, 32])
_CELLS_AN_OBJECT = 6  # an object up to this many cells wide belongs to a level


def scene_gsd_cm(scene: Scene) -> tuple[float, float] | None:
    if scene.gsd_cm is not None:
        return scene.gsd_cm, scene.gsd_cm
    with Raster(scene.path) as raster:
        return raster.gsd_cm


def design_card(
    name: str,
    classes: list[str],
    scenes: Sequence[Scene],
    preset: Preset,
    base: Card | None = None,
    gsd_cm: float | None = None,
) -> tuple[Card, Floats]:
    """An untrained model's card, and every object's width and height at its scale.

    `gsd_cm` fixes the scale. A `base` model keeps its architecture, and its scale too if it
    already knows one of the classes.
    """
    scales = [scene_gsd_cm(scene) for scene in scenes]
    on_ground = any(scales)
    if on_ground and not all(scales):
        raise InputError(
            f"The scale of {scenes[scales.index(None)].path} is unknown, unlike that of other "
            "images. Pass --gsd-cm, or set gsd_cm for its source."
        )
    # Sizes are in centimetres if the scale is known, and otherwise in source pixels.
    units = np.array([scale or (1, 1) for scale in scales])
    counts = [len(scene.objects) for scene in scenes]
    labels = [label for scene in scenes for label in scene.objects]
    if not labels:
        raise InputError("No labelled object is left to train on. Label more of them.")
    native = np.repeat(units, counts, axis=0)
    shapes = sizes(np.array([label.box for label in labels], float)) * native

    if base is not None and any(base.index(name) is not None for name in classes):
        gsd_cm = gsd_cm or base.gsd_cm
    if on_ground and gsd_cm:
        unit = gsd_cm
    elif preset.size_limit_px:
        # A raster counts as the tiles that it would have been cut into.
        longest = np.median([min(max(scene.width, scene.height), 2000) for scene in scenes])
        unit = float(np.median(native) * max(longest / preset.size_limit_px, 1))
    else:
        unit = _fitting_unit(shapes, float(np.median(native)), preset.object_px)
    unit = float(f"{unit:.3g}")
    shapes /= unit

    names = np.array([label.name for label in labels])
    diagonals = {c: np.hypot(*shapes[names == c].T) for c in classes}
    card = Card(
        name,
        [
            ClassInfo(c, diagonal_px=round(float(np.median(own)), 1) if len(own) else None)
            for c, own in diagonals.items()
        ],
        base.architecture if base else _architecture(shapes, preset),
        largest_px=round(float(np.percentile(shapes.max(axis=1), 99))),
    )
    if on_ground:
        return replace(card, gsd_cm=unit, coarsest_gsd_cm=unit), shapes
    return replace(card, pixel_factor=1 / unit), shapes


def crop_size(shapes: Floats, patches: Sequence[Patch]) -> int:
    """Training crops hold nearly every object whole, with some of its surroundings.

    They are no larger than the usual patch, since padding would cost as much time as imagery.
    """
    wanted = 2.2 * np.percentile(shapes.max(axis=1), 95)
    usual = np.median([min(patch.rgba.shape[:2]) for patch in patches])
    return min(max(round_up(min(wanted, 0.75 * usual), 32), 192), 512)


def anchor_coverage(shapes: Floats, architecture: Architecture) -> float:
    """The share of objects that some anchor, centred on them, overlaps by IoU 0.5."""
    anchors = np.concatenate(architecture.anchors)
    own, theirs = (to_corner_form(np.hstack([0 * each, each])) for each in (shapes, anchors))
    return float((iou(own[:, None], theirs).max(axis=1) >= 0.5).mean())


def _fitting_unit(shapes: Floats, native: float, object_px: float) -> float:
    """Shrink until the median object is `object_px`, unless small ones would get lost.

    Imagery is enlarged only for small objects, and at most twice.
    """
    small, median = np.percentile(np.sqrt(shapes.prod(axis=1)), [10, 50])
    return float(max(min(max(median / object_px, native), small / _SMALL_OBJECT_PX), native / 2))


def _architecture(shapes: Floats, preset: Preset) -> Architecture:
    anchors = preset.anchors or _fitted_anchors(shapes)
    return Architecture(
        preset.backbone,
        min(2 * max(anchors), 32),
        list(anchors),
        list(anchors.values()),
        preset.channels,
        preset.head_depth,
        preset.softmax,
    )


def _fitted_anchors(shapes: Floats) -> dict[int, list[list[float]]]:
    """For each level that has a fair share of objects: a square, a wide and a tall anchor."""
    sides = np.sqrt(shapes.prod(axis=1))
    level = np.searchsorted(_STRIDES[:-1] * _CELLS_AN_OBJECT, sides)
    used = np.flatnonzero(np.bincount(level) >= 0.05 * len(sides))
    level = level.clip(used[0], used[-1])
    anchors = {}
    for index in range(used[0], used[-1] + 1):
        stride, own = int(_STRIDES[index]), level == index
        side = float(np.median(sides[own])) if own.any() else 4.0 * stride
        aspects = (shapes.max(axis=1) / shapes.min(axis=1))[own] if own.any() else [1.0]
        stretch = max(float(np.percentile(aspects, 70)), 1.4) ** 0.5
        square, long, short = (round(side * factor, 1) for factor in (1, stretch, 1 / stretch))
        anchors[stride] = [[square, square], [long, short], [short, long]]
    return anchors
