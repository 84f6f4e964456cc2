"""From labels to per-anchor targets, and the losses on those."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from geodet.network.coder import corners, decode, encode
from geodet.network.detector import Outputs
from geodet.network.matcher import IGNORED, Matcher


class Truth(NamedTuple):
    """The labels of one image."""

    boxes: Tensor
    classes: Tensor
    ignored: Tensor
    """True for a box that is neither an example of its class nor background for it."""
    labelled: Tensor
    """For each class, whether this image's source labels it."""


class Targets(NamedTuple):
    """What the anchors of a batch should predict. The first four have a row a positive anchor."""

    image: Tensor
    anchor: Tensor
    boxes: Tensor
    classes: Tensor
    taught: Tensor
    """(images, anchors, classes): where the right answer is known."""


def assign(anchors: Tensor, truths: Sequence[Truth], valid: Tensor, matcher: Matcher) -> Targets:
    """Match a batch. `valid` is (images, rows, columns), false where there is no imagery."""
    centre = anchors[:, :2]
    outlines = corners(centre, anchors[:, 2:])
    cols, rows = centre.long().unbind(1)
    taught = valid[:, rows, cols, None] & torch.stack([t.labelled for t in truths])[:, None]
    positives = []
    for image, (boxes, classes, ignored, _) in enumerate(truths):
        vague = boxes[ignored, None]
        box, inside = ((centre >= vague[..., :2]) & (centre <= vague[..., 2:])).all(-1).nonzero().T
        taught[image, inside, classes[ignored][box]] = False

        boxes, classes = boxes[~ignored], classes[~ignored]
        matches = matcher(boxes, outlines) if len(boxes) else classes
        taught[image, torch.where(matches == IGNORED)[0]] = False
        (anchor,) = torch.where(matches >= 0)
        box = matches[anchor]
        taught[image, anchor, classes[box]] = True
        positives.append((torch.full_like(anchor, image), anchor, boxes[box], classes[box]))
    images, anchor, boxes, classes = (torch.cat(column) for column in zip(*positives, strict=True))
    return Targets(images, anchor, boxes, classes, taught)


def quality_focal_giou(outputs: Outputs, targets: Targets) -> Tensor:
    """Scores learn the IoU of their own box, so that NMS keeps the tightest; boxes learn GIoU."""
    image, anchor, boxes, classes, taught = targets
    predicted = decode(outputs.offsets[image, anchor], outputs.anchors[anchor])
    box_loss: Tensor = generalized_box_iou_loss(predicted, boxes)

    quality = torch.zeros_like(outputs.logits)
    quality[image, anchor, classes] = (1 - box_loss.detach()).clamp(min=0.1)
    entropy = functional.binary_cross_entropy_with_logits(outputs.logits, quality, reduction="none")
    class_loss = entropy * (outputs.logits.sigmoid() - quality).square() * taught
    return (class_loss.sum() + 1.5 * box_loss.sum()) / max(len(anchor), 16)


def cross_entropy_smooth_l1(outputs: Outputs, targets: Targets) -> Tensor:
    """Softmax against a background class on the hardest three negatives a positive; Smooth L1."""
    image, anchor, boxes, classes, taught = targets
    # Where a class is not labelled, an empty anchor may hold that class just as well as background.
    allowed = functional.pad(~taught, (0, 1), value=True)
    log_scores = outputs.logits.log_softmax(-1)
    as_empty = -log_scores.masked_fill(~allowed, -torch.inf).logsumexp(-1)
    as_empty = as_empty.index_put((image, anchor), as_empty.new_zeros(())).flatten()
    negatives = as_empty.topk(min(max(3 * len(anchor), 16), len(as_empty))).values.sum()
    positives = -log_scores[image, anchor, classes].sum()

    wanted = encode(boxes, outputs.anchors[anchor])
    offsets = outputs.offsets[image, anchor]
    box_loss = functional.smooth_l1_loss(offsets, wanted, beta=1 / 9, reduction="sum")
    return (positives + negatives + box_loss) / max(len(anchor), 1)
