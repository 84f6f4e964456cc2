"""The parts assembled: `Detector` for training, and `Predictor` around it for use."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from geodet.network.anchors import AnchorGrid
from geodet.network.architecture import Architecture
from geodet.network.backbone import Backbone
from geodet.network.coder import decode
from geodet.network.layers import Head, Neck
from geodet.network.rotated import UPRIGHT_OFFSETS, decode_rotated, envelopes

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)
_RARE = -4.6  # the logit of 0.01: nearly every anchor is empty, so start by saying so


class Predictions(NamedTuple):
    """For every anchor, in float32."""

    logits: Tensor
    """(images, anchors, classes). With `Architecture.softmax`, background follows the classes."""
    offsets: Tensor
    """(images, anchors, 4), or 7 for rotated boxes"""
    anchors: Tensor
    """(anchors, 4) in centre form"""


class Detector(nn.Module):
    """Takes uint8 RGB as (images, rows, columns, 3), each side a multiple of 32."""

    mean: Tensor
    gain: Tensor

    def __init__(self, architecture: Architecture, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = architecture
        strides, width = architecture.strides, architecture.channels
        tapped = [s for s in (4, 8, 16, 32) if strides[0] <= s <= architecture.deepest_stride]
        self.backbone = Backbone(architecture.backbone, tapped, pretrained)
        self.neck = Neck(self.backbone.channels, width, len(strides))

        def heads(bias: list[float]) -> nn.ModuleList:
            depth = architecture.head_depth
            return nn.ModuleList(Head(width, depth, len(a), bias) for a in architecture.anchors)

        background = [0.0] if architecture.softmax else []
        rotation = UPRIGHT_OFFSETS if architecture.rotated else []
        self.class_heads = heads([_RARE] * classes + background)
        self.box_heads = heads([0.0] * 4 + rotation)
        self.grids = nn.ModuleList(map(AnchorGrid, strides, architecture.anchors))
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Predictions:
        normalised = (images.permute(0, 3, 1, 2).float() - self.mean) * self.gain
        levels = self.neck(self.backbone(normalised))

        def over_levels(parts: nn.ModuleList) -> Tensor:
            each = [part(level) for part, level in zip(parts, levels, strict=True)]
            return torch.cat(each, dim=-2).float()

        return Predictions(*map(over_levels, (self.class_heads, self.box_heads, self.grids)))

    def scores(self, logits: Tensor) -> Tensor:
        """Confidence in each class, from 0 to 1."""
        return logits.softmax(-1)[..., :-1] if self.architecture.softmax else logits.sigmoid()


class Predictor(nn.Module):
    """From pixels to the boxes that reach a threshold. Both runners run exactly this."""

    INPUTS = ("images", "threshold")

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector
        self.outputs = ["boxes", "scores", "classes", "image_index", "anchor_centres"]
        if detector.architecture.rotated:
            self.outputs.append("rotated_boxes")

    def forward(self, images: Tensor, threshold: Tensor) -> tuple[Tensor, ...]:
        logits, offsets, anchors = self.detector(images)
        scores = self.detector.scores(logits)
        image, anchor, label = torch.nonzero(scores >= threshold).unbind(1)
        offsets, anchors = offsets[image, anchor], anchors[anchor]
        about = (scores[image, anchor, label], label, image, anchors[:, :2])
        if not self.detector.architecture.rotated:
            return decode(offsets, anchors), *about
        rotated = decode_rotated(offsets, anchors)
        return envelopes(rotated), *about, rotated
