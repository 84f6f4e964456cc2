"""Which anchors answer for which labelled box."""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor
from torchvision.ops import box_iou, distance_box_iou

BACKGROUND = -1
IGNORED = -2

Matcher: TypeAlias = Callable[[Tensor, Tensor], Tensor]
"""From at least one box and the anchors, both in corner form, to one entry an anchor:
the index of its box, `BACKGROUND` or `IGNORED`."""


def match_best(boxes: Tensor, anchors: Tensor, count: int = 6) -> Tensor:
    """Each box takes its `count` best anchors, so small and large boxes weigh the same.

    IoU is lessened by centre distance: by IoU alone, all the anchors around a small box tie.
    """
    fit = distance_box_iou(boxes, anchors)
    best, chosen = fit.topk(min(count, len(anchors)), dim=1)
    claim, box = torch.full_like(fit, -torch.inf).scatter_(1, chosen, best).max(dim=0)
    matches: Tensor = box.masked_fill(claim.isinf(), BACKGROUND)
    return matches


def match_band(boxes: Tensor, anchors: Tensor, low: float = 0.4, high: float = 0.5) -> Tensor:
    """Positive from IoU `high`, background under `low` and ignored between.

    Each box also keeps its best anchor, however poor.
    """
    overlap = box_iou(boxes, anchors)
    best, box = overlap.max(dim=0)
    matches: Tensor = box.masked_fill(best < high, IGNORED).masked_fill(best < low, BACKGROUND)
    matches[overlap.argmax(dim=1)] = torch.arange(len(boxes), device=boxes.device)
    return matches


MATCHERS: dict[str, Matcher] = {"best": match_best, "band": match_band}
