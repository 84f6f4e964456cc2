"""Drawing training batches from patches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from geodet.arrays import Bools, Floats, Pixels
from geodet.boxes import OTHER_CLASS, Boxes, GroundTruth
from geodet.models.card import Card
from geodet.network.losses import ImageLabels
from geodet.training.augment import Sample, augmented, random_pose

_AIMED_SHARE = 0.65
_HARD_NEGATIVE_WEIGHT = 0.6
_LEAST_VISIBLE = 0.45
_ANY_ANGLE_SHARE = 0.8  # the rest keep their pixels unblurred and their frames upright


@dataclass(frozen=True)
class Patch:
    """Fully labelled ground at the model's scale."""

    rgba: Pixels
    truth: GroundTruth
    labelled: Bools
    """For each class of the model."""
    weight: float = 1.0


class Batch(NamedTuple):
    images: Tensor
    valid: Tensor
    labels: list[ImageLabels]

    def to(self, device: str) -> "Batch":
        labels = [ImageLabels(*(part.to(device) for part in each)) for each in self.labels]
        return Batch(self.images.to(device), self.valid.to(device), labels)


def crop_size(boxes: Boxes, patches: Sequence[Patch]) -> int:
    """Training crops hold nearly every object whole, with some of its surroundings.

    They are no larger than the usual patch, since padding would cost as much time as imagery.
    """
    wanted = 2.2 * np.percentile(boxes.lengths, 95)
    usual = np.median([min(patch.rgba.shape[:2]) for patch in patches])
    return int(np.clip(32 * np.ceil(min(wanted, 0.75 * usual) / 32), 192, 512))


class Sampler:
    """Most crops are aimed at an object, favouring rare classes; the rest fall anywhere.

    A batch depends only on the seed and its step, so runs repeat and resume exactly.
    """

    def __init__(
        self,
        patches: Sequence[Patch],
        card: Card,
        crop_px: int,
        batch_size: int,
        seed: int = 0,
        augment: bool = True,
    ) -> None:
        self._patches, self._crop_px, self._batch_size = patches, crop_px, batch_size
        self._seed, self._augment = seed, augment
        weights = np.array([patch.weight for patch in patches])
        self._by_area = (weights * [patch.rgba.size for patch in patches]).cumsum()

        aims = [patch.truth[~patch.truth.crowd] for patch in patches]
        every = GroundTruth.concatenate(aims)
        self._owners = np.repeat(np.arange(len(patches)), list(map(len, aims)))
        self._aims = every.boxes.centres
        kinds = every.classes - OTHER_CLASS
        shares = np.where(kinds, 1, _HARD_NEGATIVE_WEIGHT) / np.bincount(kinds)[kinds] ** 0.5
        self._by_object = (weights[self._owners] * shares).cumsum()

        # For each class. One that is neither has upright boxes, in any model.
        self._round = np.array([info.is_round for info in card.classes])
        self._rotated = np.isin(np.arange(len(card.classes)), every.classes[every.oriented])

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self._seed, step])
        samples, labels = [], []
        for _ in range(self._batch_size):
            patch, centre = self._place(random)
            sample = self._crop(patch, centre, random)
            samples.append(augmented(sample, random) if self._augment else sample)
            labels.append(self._labels(samples[-1].truth, patch))
        images = torch.from_numpy(np.stack([sample.rgb for sample in samples]))
        return Batch(images, torch.from_numpy(np.stack([s.valid for s in samples])), labels)

    def around_objects(self, count: int, side: int) -> Tensor:
        """Plain square crops, each centred on an object."""
        random = np.random.default_rng(self._seed)
        crops = []
        for aim in (_draw(self._by_object, random) for _ in range(count)):
            shift = np.column_stack([np.eye(2), side / 2 - self._aims[aim].round()])
            crops.append(_warp(self._patches[self._owners[aim]].rgba, shift, side)[..., :3])
        return torch.from_numpy(np.stack(crops))

    def _place(self, random: np.random.Generator) -> tuple[Patch, Floats]:
        if random.random() < _AIMED_SHARE:
            aim = _draw(self._by_object, random)
            offset = random.uniform(-0.4, 0.4, 2) * self._crop_px
            return self._patches[self._owners[aim]], self._aims[aim] + offset
        for _ in range(10):  # orthomosaics have wide empty corners
            patch = self._patches[_draw(self._by_area, random)]
            row, col = random.integers(patch.rgba.shape[:2])
            if patch.rgba[row, col, 3]:
                break
        return patch, np.array([col, row], float)

    def _crop(self, patch: Patch, centre: Floats, random: np.random.Generator) -> Sample:
        """Turned by any angle if all its labels allow that, and otherwise by quarters."""
        any_angle = (self._rotated | self._round).any() and random.random() < _ANY_ANGLE_SHARE
        matrix, truth = self._posed(patch, centre, random, bool(any_angle))
        is_round = self._round[truth.classes]
        if any_angle and not (truth.oriented | is_round | truth.crowd).all():
            matrix, truth = self._posed(patch, centre, random, any_angle=False)
            is_round = self._round[truth.classes]

        whole = truth.boxes
        whole = whole.where(truth.oriented, whole.as_discs().where(is_round, whole.envelopes))
        shown = whole.clipped((self._crop_px, self._crop_px))
        ignored = truth.crowd | (shown.areas < _LEAST_VISIBLE * whole.areas)
        truth = replace(truth, boxes=shown, crowd=ignored)[shown.sizes.min(axis=1) >= 1]
        rgba = _warp(patch.rgba, matrix, self._crop_px)
        return Sample(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), rgba[..., 3] == 255, truth)

    def _posed(
        self, patch: Patch, centre: Floats, random: np.random.Generator, any_angle: bool
    ) -> tuple[Floats, GroundTruth]:
        """A 2x3 matrix from the patch to a crop, and the objects that show in that crop."""
        side, extent = self._crop_px, np.array(patch.rgba.shape[1::-1])
        linear = random_pose(random, any_angle) if self._augment else np.eye(2)
        # Keep the crop nearly on the patch: blank pixels cost time and teach little.
        reach = np.minimum(0.46 * side / np.hypot(*linear), extent / 2)
        centre = centre.clip(reach, extent - reach).round()
        shift = side / 2 - linear @ centre

        near = patch.truth.boxes.touches((4 * side, 4 * side), origin=centre - 2 * side)
        truth = patch.truth[near & (patch.truth.classes != OTHER_CLASS)]
        boxes = truth.boxes.transformed(lambda points: points @ linear.T + shift)
        return np.column_stack([linear, shift]), truth.with_boxes(boxes)[
            boxes.touches((side, side))
        ]

    def _labels(self, truth: GroundTruth, patch: Patch) -> ImageLabels:
        boxes = np.column_stack([truth.boxes.centres, truth.boxes.sizes, truth.boxes.angles])
        envelope_only = self._rotated[truth.classes] & ~truth.oriented
        parts = (
            boxes.astype(np.float32),
            truth.classes,
            truth.crowd,
            envelope_only,
            patch.labelled,
        )
        return ImageLabels(*map(torch.from_numpy, parts))


def _draw(cumulative: Floats, random: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1]))


def _warp(rgba: Pixels, matrix: Floats, side: int) -> Pixels:
    """Apply a map of box coordinates, where pixel centres are at halves, to the pixels."""
    linear, shift = matrix[:, :2], matrix[:, 2]
    # OpenCV takes no image over 32,767 px, so hand it only the part that is needed.
    needed = (Boxes.from_bounds([(0, 0, side, side)]).corners[0] - shift) @ np.linalg.inv(linear).T
    start = (needed.min(axis=0) - 2).clip(0, np.array(rgba.shape[1::-1]) - 1).astype(int)
    end = np.maximum(needed.max(axis=0) + 3, start + 1).astype(int)
    on_centres = np.column_stack([linear, shift + linear @ (start + 0.5) - 0.5])
    return cv2.warpAffine(rgba[start[1] : end[1], start[0] : end[0]], on_centres, (side, side))
