"""Which anchors answer for which labelled box."""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor
from torchvision.ops import box_iou, distance_box_iou

from geodet.network.coder import corners
from geodet.network.rotated import bhattacharyya, envelopes, stretched

BACKGROUND = -1
IGNORED = -2

Matcher: TypeAlias = Callable[[Tensor, Tensor], Tensor]
"""From at least one rotated box, and the anchors in centre form, to one entry an anchor:
the index of its box, `BACKGROUND` or `IGNORED`."""


def match_best(boxes: Tensor, anchors: Tensor, count: int = 6) -> Tensor:
    """Each box takes its `count` best anchors, so small and large boxes weigh the same.

    IoU is lessened by centre distance: by IoU alone, all the anchors around a small box tie.
    """
    return _top_k(distance_box_iou(envelopes(boxes), corners(*anchors.split(2, dim=1))), count)


def match_rotated(boxes: Tensor, anchors: Tensor, count: int = 4) -> Tensor:
    """Like `match_best`, but a box prefers anchors along it to those on the car in the next bay."""
    return _top_k(-bhattacharyya(stretched(boxes)[:, None], stretched(anchors)), count)


def match_band(boxes: Tensor, anchors: Tensor, low: float = 0.4, high: float = 0.5) -> Tensor:
    """Positive from IoU `high`, background under `low` and ignored between.

    Each box also keeps its best anchor, however poor.
    """
    overlap = box_iou(envelopes(boxes), corners(*anchors.split(2, dim=1)))
    best, box = overlap.max(dim=0)
    matches: Tensor = box.masked_fill(best < high, IGNORED).masked_fill(best < low, BACKGROUND)
    matches[overlap.argmax(dim=1)] = torch.arange(len(boxes), device=boxes.device)
    return matches


def _top_k(quality: Tensor, count: int) -> Tensor:
    """From (boxes, anchors). An anchor that several boxes choose goes to the one it fits best."""
    top, chosen = quality.topk(min(count, quality.shape[1]), dim=1)
    best_quality, box = torch.full_like(quality, -torch.inf).scatter_(1, chosen, top).max(dim=0)
    matches: Tensor = box.masked_fill(best_quality.isinf(), BACKGROUND)
    return matches
