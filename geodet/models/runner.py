"""What the pipeline asks of anything that runs a network."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from geodet.arrays import Floats, Pixels
from geodet.boxes import Boxes, Detections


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
    bounds, scores, classes, image_index, origins, *rotated = outputs
    if rotated:
        centres, sizes, angles = np.hsplit(rotated[0].astype(np.float64), [2, 4])
        boxes = Boxes.from_centres(centres, sizes, angles.ravel())
    else:
        boxes = Boxes.from_bounds(bounds)
    found = Detections(boxes, scores.astype(np.float64), classes)
    rows = (image_index == image for image in range(images))
    return [Candidates(found[own], origins[own]) for own in rows]
