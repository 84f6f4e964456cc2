"""What the pipeline asks of anything that runs a network."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from geodet.arrays import Floats, Pixels
from geodet.boxes import Detections


class Candidates(NamedTuple):
    """One chip's boxes before NMS, in that chip's pixels."""

    detections: Detections
    origins: Floats
    """The point that each box comes from, which decides the chip that owns it."""
    slack_px: int = 0
    """How far outside its core a chip still owns them."""


class Runner(Protocol):
    """Safe to call from several threads."""

    device: str
    batch_size: int

    def __call__(self, images: Sequence[Pixels], threshold: float) -> list[Candidates]:
        """Run on RGB chips of one shape."""


def split_by_image(outputs: Sequence[NDArray[Any]], images: int) -> list[Candidates]:
    """Deal the flat outputs of `Predictor` back to the images of its batch."""
    boxes, scores, classes, image_index, origins = outputs
    found = Detections(boxes.astype(np.float64), scores.astype(np.float64), classes)
    rows = (image_index == image for image in range(images))
    return [Candidates(found[own], origins[own]) for own in rows]
