"""The weights that training starts from."""

import torch

from geodet.models.card import Card
from geodet.models.model import Model
from geodet.network.detector import Detector


def starting_network(card: Card, base: Model | None) -> Detector:
    """ImageNet's backbone under new heads, or all of `base` with outputs for the new card."""
    assert card.architecture is not None
    if base is None:
        return Detector(card.architecture, len(card.classes), pretrained=True)

    old = base.network()
    new = Detector(card.architecture, len(card.classes))
    indexes = enumerate(map(base.card.index, card.names))
    classes = [(own, theirs) for own, theirs in indexes if theirs is not None]
    if old.architecture.softmax:
        classes.append((-1, -1))
    # An upright box's offsets are the first four of a rotated one's.
    offsets = [(n, n) for n in range(7 if card.rotated and base.card.rotated else 4)]

    weights = old.state_dict()
    for heads, shared in (("class_heads", classes), ("box_heads", offsets)):
        for level, anchors in enumerate(old.architecture.anchors):
            for name in (f"{heads}.{level}.output.{part}" for part in ("weight", "bias")):
                fresh = new.state_dict()[name]
                target, source = (
                    torch.unflatten(t, 0, (len(anchors), -1)) for t in (fresh, weights[name])
                )
                for own, theirs in shared:
                    target[:, own] = source[:, theirs]
                weights[name] = fresh
    new.load_state_dict(weights)
    return new
