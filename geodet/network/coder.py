"""Boxes as offsets from anchors: centre shifts in anchor sizes, and log size ratios.

Boxes are in corner form and anchors in centre form.
"""

import math

import torch
from torch import Tensor

_MAX_LOG_RATIO = math.log(64)  # an untrained network must not overflow exp()


def corners(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], dim=-1)


def encode(boxes: Tensor, anchors: Tensor) -> Tensor:
    centre, size = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    shift = (centre - anchors[..., :2]) / anchors[..., 2:]
    return torch.cat([shift, torch.log(size / anchors[..., 2:])], dim=-1)


def decode_centred(offsets: Tensor, anchors: Tensor) -> Tensor:
    """The boxes in centre form."""
    centre = anchors[..., :2] + offsets[..., :2] * anchors[..., 2:]
    size = anchors[..., 2:] * offsets[..., 2:].clamp(-_MAX_LOG_RATIO, _MAX_LOG_RATIO).exp()
    return torch.cat([centre, size], dim=-1)


def decode(offsets: Tensor, anchors: Tensor) -> Tensor:
    centred = decode_centred(offsets, anchors)
    return corners(centred[..., :2], centred[..., 2:])
