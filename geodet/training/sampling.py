"""Drawing training batches from patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from geodet.arrays import Bools, Floats, Ints, Pixels
from geodet.boxes import areas, centres, corner_points, sizes
from geodet.network.losses import Truth
from geodet.training.augment import random_pose, recolour

HARD_NEGATIVE = -1
"""The class of a box that marks something worth looking at, which is not to be found."""
_AIMED_SHARE = 0.65
_HARD_NEGATIVE_WEIGHT = 0.6
_LEAST_VISIBLE = 0.45


@dataclass(frozen=True)
class Patch:
    """Fully labelled ground at the model's scale."""

    rgba: Pixels
    boxes: Floats
    classes: Ints
    crowd: Bools
    labelled: Bools
    """For each class of the model."""
    weight: float = 1.0


class Batch(NamedTuple):
    images: Tensor
    valid: Tensor
    truths: list[Truth]

    def to(self, device: str) -> "Batch":
        truths = [Truth(*(part.to(device) for part in truth)) for truth in self.truths]
        return Batch(self.images.to(device), self.valid.to(device), truths)


class Sampler:
    """Most crops are aimed at an object, favouring rare classes; the rest fall anywhere.

    A batch depends only on the seed and its step, so runs repeat and resume exactly.
    """

    def __init__(
        self, patches: Sequence[Patch], crop_px: int, batch_size: int, seed: int, augment: bool
    ) -> None:
        self._patches, self._crop_px, self._batch_size = patches, crop_px, batch_size
        self._seed, self._augment = seed, augment
        weights = np.array([patch.weight for patch in patches])
        self._by_area = (weights * [patch.rgba.size for patch in patches]).cumsum()

        aims = [~patch.crowd for patch in patches]
        self._owners = np.repeat(np.arange(len(patches)), [aim.sum() for aim in aims])
        pairs = list(zip(patches, aims, strict=True))
        self._aims = np.concatenate([centres(patch.boxes[aim]) for patch, aim in pairs])
        classes = np.concatenate([patch.classes[aim] for patch, aim in pairs]) - HARD_NEGATIVE
        shares = np.where(classes, 1, _HARD_NEGATIVE_WEIGHT) / np.bincount(classes)[classes] ** 0.5
        self._by_object = (weights[self._owners] * shares).cumsum()

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self._seed, step])
        crops = [self._crop(*self._place(random), random) for _ in range(self._batch_size)]
        images, valid, truths = zip(*crops, strict=True)
        return Batch(
            torch.from_numpy(np.stack(images)), torch.from_numpy(np.stack(valid)), [*truths]
        )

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

    def _crop(
        self, patch: Patch, centre: Floats, random: np.random.Generator
    ) -> tuple[Pixels, Bools, Truth]:
        side = self._crop_px
        linear = random_pose(random) if self._augment else np.eye(2)
        # Keep the crop nearly on the patch: blank pixels cost time and teach little.
        extent = np.array(patch.rgba.shape[1::-1])
        reach = np.minimum(0.46 * side / np.abs(linear).sum(axis=0), extent / 2)
        centre = centre.clip(reach, extent - reach).round()
        matrix = np.column_stack([linear, side / 2 - linear @ centre])
        rgba = _warp(patch.rgba, matrix, side)
        valid = rgba[..., 3] == 255
        rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
        if self._augment:
            rgb = cv2.copyTo(recolour(rgb, random), valid.view(np.uint8))

        near = (np.abs(centres(patch.boxes) - centre) < 2 * side + sizes(patch.boxes)).all(axis=1)
        near &= patch.classes != HARD_NEGATIVE
        corners = corner_points(patch.boxes[near]) @ linear.T + matrix[:, 2]
        whole = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        boxes = whole.clip(0, side)
        shown = (sizes(boxes) >= 1).all(axis=1)
        ignored = patch.crowd[near] | (areas(boxes) < _LEAST_VISIBLE * areas(whole))
        parts = (boxes[shown].astype(np.float32), patch.classes[near][shown], ignored[shown])
        return rgb, valid, Truth(*map(torch.from_numpy, (*parts, patch.labelled)))


def _draw(cumulative: Floats, random: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1]))


def _warp(rgba: Pixels, matrix: Floats, side: int) -> Pixels:
    """Apply a map of box coordinates, where pixel centres are at halves, to the pixels."""
    linear, shift = matrix[:, :2], matrix[:, 2]
    # OpenCV takes no image over 32,767 px, so hand it only the part that is needed.
    needed = (corner_points(np.array([0.0, 0.0, side, side])) - shift) @ np.linalg.inv(linear).T
    start = (needed.min(axis=0) - 2).clip(0, np.array(rgba.shape[1::-1]) - 1).astype(int)
    end = np.maximum(needed.max(axis=0) + 3, start + 1).astype(int)
    on_centres = np.column_stack([linear, shift + linear @ (start + 0.5) - 0.5])
    return cv2.warpAffine(rgba[start[1] : end[1], start[0] : end[0]], on_centres, (side, side))
