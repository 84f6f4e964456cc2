"""From labels to per-anchor targets, and the losses on those."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from geodet.network import rotated
from geodet.network.coder import decode, encode
from geodet.network.detector import Predictions
from geodet.network.matcher import IGNORED, Matcher

_BOX_WEIGHT, _EDGE_WEIGHT = 1.5, 0.25
_HELLINGER_TO_IOU = 1.7  # for boxes that nearly agree, 1 - IoU is about this many times as large


class ImageLabels(NamedTuple):
    boxes: Tensor
    """(n, 5), as `network.rotated` has them. An upright box is turned by 0."""
    classes: Tensor
    ignored: Tensor
    """True for a box that is neither an example of its class nor background for it."""
    envelope_only: Tensor
    """True for an upright box of a class whose other labels are rotated."""
    labelled: Tensor
    """For each class, whether this image's source labels it."""


class Targets(NamedTuple):
    """What the anchors of a batch should predict. All but the last have a row a positive anchor."""

    image: Tensor
    anchor: Tensor
    boxes: Tensor
    classes: Tensor
    envelope_only: Tensor
    loss_mask: Tensor
    """(images, anchors, classes): where the right answer is known."""


def assign(
    anchors: Tensor, labels: Sequence[ImageLabels], valid: Tensor, matcher: Matcher
) -> Targets:
    """Match a batch. `valid` is (images, rows, columns), false where there is no imagery."""
    centres = anchors[:, :2]
    cols, rows = centres.long().unbind(1)
    labelled = torch.stack([each.labelled for each in labels])
    loss_mask = valid[:, rows, cols, None] & labelled[:, None]
    positives = []
    for image, (boxes, classes, ignored, envelope_only, _) in enumerate(labels):
        ignored_boxes = rotated.envelopes(boxes[ignored, None])
        inside = (centres >= ignored_boxes[..., :2]) & (centres <= ignored_boxes[..., 2:])
        box, anchor = inside.all(-1).nonzero().T
        loss_mask[image, anchor, classes[ignored][box]] = False

        (kept,) = torch.where(~ignored)
        matches = matcher(boxes[kept], anchors) if len(kept) else kept
        loss_mask[image, torch.where(matches == IGNORED)[0]] = False
        (anchor,) = torch.where(matches >= 0)
        box = kept[matches[anchor]]
        loss_mask[image, anchor, classes[box]] = True
        own = (anchor, boxes[box], classes[box], envelope_only[box])
        positives.append((torch.full_like(anchor, image), *own))
    columns = [torch.cat(column) for column in zip(*positives, strict=True)]
    return Targets._make([*columns, loss_mask])


def quality_focal_iou(predictions: Predictions, targets: Targets) -> Tensor:
    """Scores learn the IoU of their own box, so that NMS keeps the tightest (Li et al. 2020).

    Upright boxes learn GIoU, and rotated ones ProbIoU.
    """
    logits, image, anchor = predictions.logits, targets.image, targets.anchor
    offsets, anchors = predictions.offsets[image, anchor], predictions.anchors[anchor]
    if offsets.shape[1] == 4:
        iou_loss = generalized_box_iou_loss(
            decode(offsets, anchors), rotated.envelopes(targets.boxes)
        )
        box_loss: Tensor = _BOX_WEIGHT * iou_loss
    else:
        iou_loss, edge_loss = _rotated_losses(offsets, anchors, targets)
        box_loss = _BOX_WEIGHT * iou_loss + _EDGE_WEIGHT * edge_loss

    quality = torch.zeros_like(logits)
    quality[image, anchor, targets.classes] = (1 - iou_loss.detach()).clamp(min=0.1)
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    class_loss = entropy * (logits.sigmoid() - quality).square() * targets.loss_mask
    return (class_loss.sum() + box_loss.sum()) / max(len(anchor), 16)


def _rotated_losses(offsets: Tensor, anchors: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """For each positive: about 1 - IoU, and the error in the direction of its edges."""
    wanted = targets.boxes
    shape_loss = rotated.probiou_loss(
        rotated.decode_stretched(offsets, anchors), rotated.stretched(wanted)
    )
    envelope_loss = generalized_box_iou_loss(
        rotated.envelopes(rotated.decode_rotated(offsets, anchors)), rotated.envelopes(wanted)
    )
    edges = rotated.edge_directions(wanted)
    edge_loss = functional.smooth_l1_loss(offsets[:, 5:], edges, beta=0.2, reduction="none").sum(1)
    iou_loss = torch.where(targets.envelope_only, envelope_loss, _HELLINGER_TO_IOU * shape_loss)
    return iou_loss, edge_loss * ~targets.envelope_only


def cross_entropy_smooth_l1(predictions: Predictions, targets: Targets) -> Tensor:
    """Softmax against a background class on the hardest three negatives a positive; Smooth L1."""
    image, anchor, boxes, classes, _, loss_mask = targets
    # Where a class is not labelled, an empty anchor may hold that class just as well as background.
    allowed = functional.pad(~loss_mask, (0, 1), value=True)
    log_scores = predictions.logits.log_softmax(-1)
    as_empty = -log_scores.masked_fill(~allowed, -torch.inf).logsumexp(-1)
    as_empty = as_empty.index_put((image, anchor), as_empty.new_zeros(())).flatten()
    negatives = as_empty.topk(min(max(3 * len(anchor), 16), len(as_empty))).values.sum()
    positives = -log_scores[image, anchor, classes].sum()

    wanted = encode(rotated.envelopes(boxes), predictions.anchors[anchor])
    offsets = predictions.offsets[image, anchor]
    box_loss = functional.smooth_l1_loss(offsets, wanted, beta=1 / 9, reduction="sum")
    return (positives + negatives + box_loss) / max(len(anchor), 1)
