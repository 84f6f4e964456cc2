"""Choosing the scale, pyramid levels and anchors that suit a set of labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geodet.boxes import OTHER_CLASS, Boxes, GroundTruth, iou
from geodet.errors import InputError
from geodet.labels.dataset import Dataset, Scene
from geodet.labels.outlines import looks_round
from geodet.models.card import Card, ClassInfo
from geodet.network.architecture import Architecture
from geodet.photos.photo import is_oblique
from geodet.training.presets import Preset

_LEAST_ORIENTED_SHARE = 0.1
_ROTATED_NMS_IOU = 0.2  # tight boxes of neighbours hardly overlap
_SMALL_OBJECT_PX = 14
_STRIDES = np.array([8, 16, 32])
_CELLS_AN_OBJECT = 6  # an object up to this many cells wide belongs to a level


def design_card(
    name: str, dataset: Dataset, preset: Preset, base: Card | None = None
) -> tuple[Card, Boxes]:
    """An untrained model's card, and the box of every object to train on, at its scale.

    A `base` model keeps its architecture, and its scale too if it knows one of the classes.
    """
    scenes = dataset.split("train")
    scales = _scales(scenes)
    classes = [_class_info(each, dataset) for each in dataset.classes]
    softmax = base.architecture.softmax if base and base.architecture else preset.softmax
    turning = [] if softmax else [c.name for c in classes if _has_direction(c, scenes)]
    truths = [scene.truth(dataset.classes, turning) for scene in scenes]
    truths = [truth[~truth.crowd & (truth.classes != OTHER_CLASS)] for truth in truths]
    if not sum(map(len, truths)):
        raise InputError("No labelled object is left to train on. Label more of them.")
    # Sizes are in centimetres if the scale is known, and otherwise in source pixels.
    units = scales or [(1.0, 1.0)] * len(scenes)
    truth = GroundTruth.concatenate(
        each.with_boxes(each.boxes.scaled(unit)) for each, unit in zip(truths, units, strict=True)
    )
    boxes, rotated = truth.boxes, bool(turning)

    gsd_cm = dataset.training.gsd_cm
    if base is not None and any(base.index(name) is not None for name in dataset.classes):
        gsd_cm = gsd_cm or base.gsd_cm
    native = float(np.median(np.repeat(units, list(map(len, truths)), axis=0)))
    if scales and gsd_cm:
        unit = gsd_cm
    elif preset.size_limit_px:
        # A raster counts as the tiles that it would have been cut into.
        longest = np.median([min(max(scene.size), 2000) for scene in scenes])
        unit = float(native * max(longest / preset.size_limit_px, 1))
    else:
        unit = _fitting_unit(boxes, native, preset.object_px)
    unit = float(f"{unit:.3g}")
    boxes = boxes.scaled(1 / unit)

    for index, info in enumerate(classes):
        if len(diagonals := boxes.diagonals[truth.classes == index]):
            classes[index] = replace(info, diagonal_px=round(float(np.median(diagonals)), 1))
    architecture = base.architecture if base else _architecture(boxes, preset, rotated)
    card = Card(
        name,
        classes,
        architecture and replace(architecture, rotated=rotated),
        largest_px=round(float(np.percentile(boxes.lengths, 99))),
        nms_iou=_ROTATED_NMS_IOU if rotated else Card.nms_iou,
    )
    if scales:
        return replace(card, gsd_cm=unit, coarsest_gsd_cm=unit), boxes
    return replace(card, pixel_factor=1 / unit), boxes


def anchor_coverage(boxes: Boxes, architecture: Architecture) -> float:
    """The share of objects that some anchor, centred on them, overlaps by IoU 0.5."""
    anchors = Boxes.from_centres((0, 0), np.concatenate(architecture.anchors))
    if architecture.rotated:  # the head turns and stretches its anchor, so only the size must fit
        boxes = boxes.as_discs()
    own, theirs = np.indices((len(boxes), len(anchors))).reshape(2, -1)
    overlaps = iou(boxes.shifted(-boxes.centres), anchors, (own, theirs))
    return float((overlaps.reshape(len(boxes), -1).max(axis=1) >= 0.5).mean())


def _scales(scenes: Sequence[Scene]) -> list[tuple[float, float]] | None:
    """Each scene's scale; None to work in pixels."""
    known = [scene.gsd_cm for scene in scenes if scene.gsd_cm]
    if len(known) == len(scenes):
        return None if _are_oblique_photos(scenes) else known
    # Some pictures of a downloaded data set may just happen to have kept their camera's tags.
    if all(scene.scale is None or scene.scale.basis == "camera" for scene in scenes):
        return None
    unknown = next(scene for scene in scenes if scene.scale is None)
    raise InputError(
        f"The scale of {unknown.source.path} is unknown, unlike that of other images. "
        "Pass $gsd_cm, or set it for that source.",
        "gsd_cm",
    )


def _are_oblique_photos(scenes: Sequence[Scene]) -> bool:
    """Whether all are drone photos, and most are oblique.

    Those are learnt as they were shot, and only a model that works in pixels searches them so.
    """
    oblique = 0
    for scene in scenes:
        if scene.scale is None or scene.scale.basis != "camera":
            return False
        with scene.source.open() as imagery:
            oblique += imagery.photo is not None and is_oblique(imagery.photo.rotation)
    return oblique > len(scenes) / 2


def _class_info(name: str, dataset: Dataset) -> ClassInfo:
    stated = dataset.model.classes.get(name, {}).get("round")
    # Outlines can show that a class is round, but coarse ones do not show that a tree is not.
    seen = looks_round(dataset.split("train"), name) or ClassInfo(name).is_round
    return ClassInfo(name, round=seen if stated is None else stated)


def _has_direction(info: ClassInfo, scenes: Sequence[Scene]) -> bool:
    """Whether a fair share of a class's labels tell which way their objects lie."""
    outlined = [x.has_outline for scene in scenes for x in scene.objects if x.name == info.name]
    return not info.is_round and sum(outlined) > _LEAST_ORIENTED_SHARE * len(outlined)


def _fitting_unit(boxes: Boxes, native: float, object_px: float) -> float:
    """Shrink until the median object is `object_px`, unless small ones would get lost.

    Imagery is enlarged only for small objects, and at most twice.
    """
    small, median = np.percentile(np.sqrt(boxes.areas), [10, 50])
    return float(max(min(max(median / object_px, native), small / _SMALL_OBJECT_PX), native / 2))


def _architecture(boxes: Boxes, preset: Preset, rotated: bool) -> Architecture:
    anchors = preset.anchors or _fitted_anchors(boxes, rotated)
    return Architecture(
        preset.backbone,
        min(2 * max(anchors), 32),
        list(anchors),
        list(anchors.values()),
        preset.channels,
        preset.head_depth,
        preset.softmax,
    )


def _fitted_anchors(boxes: Boxes, rotated: bool) -> dict[int, list[list[float]]]:
    """For each level that has a fair share of objects: a square, a wide and a tall anchor.

    Rotated boxes need only the square.
    """
    sides = np.sqrt(boxes.areas)
    level = np.searchsorted(_STRIDES[:-1] * _CELLS_AN_OBJECT, sides)
    used = np.flatnonzero(np.bincount(level) >= 0.05 * len(sides))
    level = level.clip(used[0], used[-1])
    anchors = {}
    for index in range(used[0], used[-1] + 1):
        stride, own = int(_STRIDES[index]), level == index
        side = float(np.median(sides[own])) if own.any() else 4.0 * stride
        aspects = (boxes.lengths**2 / boxes.areas)[own] if own.any() else [1.0]
        stretch = max(float(np.percentile(aspects, 70)), 1.4) ** 0.5
        square, long, short = (round(side * factor, 1) for factor in (1, stretch, 1 / stretch))
        oblong = [] if rotated else [[long, short], [short, long]]
        anchors[stride] = [[square, square], *oblong]
    return anchors
