"""Rotated boxes: how a head codes them, and how alike two of them are.

A box is `(col, row, width, height, angle)`, with the angle in radians from the column axis towards
the row axis. That form jumps where the angle wraps, and gives a square four spellings, so neither
the head nor the loss uses it. They use the box's *stretch*: the log of its aspect, as a vector at
twice the angle of its long side. That is smooth, and zero for a square.

A stretch says nothing of how a square roof is turned. So the head also gives the direction of the
edges, as a vector at four times the angle, which is the same for each of them.
"""

import torch
from torch import Tensor

from geodet.network.coder import corners, decode_centred

UPRIGHT_OFFSETS = [0.0, 1.0, 0.0]
"""What follows an upright box's four offsets: the stretch along the diagonal, and the edges."""
_MOST_STRETCH = 4.0


def decode_stretched(offsets: Tensor, anchors: Tensor) -> Tensor:
    """Rows of `(col, row, side, stretch, diagonal stretch)`; `side` is the root of the area."""
    upright = stretched(decode_centred(offsets[..., :4], anchors))
    return torch.cat([upright[..., :4], offsets[..., 4:5].clamp(-_MOST_STRETCH, _MOST_STRETCH)], -1)


def decode_rotated(offsets: Tensor, anchors: Tensor) -> Tensor:
    col, row, side, along, across = decode_stretched(offsets, anchors).unbind(-1)
    # The stretch, squared as a complex number, also points at four times the angle.
    cos4 = offsets[..., 5] + along * along - across * across
    sin4 = offsets[..., 6] + 2 * along * across
    angle = torch.atan2(sin4, cos4) / 4
    factor = ((along * torch.cos(2 * angle) + across * torch.sin(2 * angle)) / 2).exp()
    return torch.stack([col, row, side * factor, side / factor, angle], -1)


def stretched(boxes: Tensor) -> Tensor:
    """Rotated boxes, or upright ones in centre form, in the form of `decode_stretched`."""
    col, row, width, height = boxes[..., :4].unbind(-1)
    angle = boxes[..., 4] if boxes.shape[-1] > 4 else torch.zeros_like(col)
    aspect, side = torch.log(width / height), torch.sqrt(width * height)
    parts = [col, row, side, aspect * torch.cos(2 * angle), aspect * torch.sin(2 * angle)]
    return torch.stack(parts, -1)


def edge_directions(boxes: Tensor) -> Tensor:
    """What a head's last two offsets should be."""
    return torch.stack([torch.cos(4 * boxes[..., 4]), torch.sin(4 * boxes[..., 4])], -1)


def envelopes(boxes: Tensor) -> Tensor:
    """The upright box around each rotated one, in corner form."""
    size, angle = boxes[..., 2:4], boxes[..., 4:]
    return corners(boxes[..., :2], size * angle.cos().abs() + size.flip(-1) * angle.sin().abs())


def bhattacharyya(a: Tensor, b: Tensor) -> Tensor:
    """The distance between stretched boxes, each taken as a Gaussian. It broadcasts."""
    xx, yy, xy = (one + other for one, other in zip(_moments(a), _moments(b), strict=True))
    dx, dy = (a[..., :2] - b[..., :2]).unbind(-1)
    determinant = (xx * yy - xy * xy).clamp(min=1e-9)
    apart = (yy * dx * dx + xx * dy * dy - 2 * xy * dx * dy) / (4 * determinant)
    # A box's own determinant is (side ** 2 / 12) ** 2.
    return apart + torch.log(36 * determinant / (a[..., 2] * b[..., 2]) ** 2) / 2


def probiou_loss(a: Tensor, b: Tensor) -> Tensor:
    """The Hellinger distance, from 0 for equal boxes to 1 (Llerena et al. 2021)."""
    return torch.sqrt((1 - torch.exp(-bhattacharyya(a, b))).clamp(min=0) + 1e-5)


def _moments(boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The covariance of an even spread over each box: the exponential of its stretch."""
    _, _, side, along, across = boxes.unbind(-1)
    stretch = torch.sqrt(along * along + across * across + 1e-8)
    even, odd = side**2 / 12 * stretch.cosh(), side**2 / 12 * stretch.sinh() / stretch
    return even + odd * along, even - odd * along, odd * across
