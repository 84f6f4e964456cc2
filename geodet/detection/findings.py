"""What became of one input."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from geodet.arrays import Ints
from geodet.boxes import Detections
from geodet.imagery.placement import Placement
from geodet.scanning.scale import Scale
from geodet.sources.finding import Input

if TYPE_CHECKING:
    from geodet.photos.keypoints import Keypoints
    from geodet.photos.photo import Photo

Status = Literal["located", "nothing found", "not located", "skipped", "failed"]


class Look(NamedTuple):
    """The costly part of searching an input: what a journal keeps, and what a worker sends."""

    scale: Scale
    detections: Detections
    keypoints: "Keypoints | None" = None


@dataclass(frozen=True)
class Findings:
    input: Input
    detections: Detections = field(default_factory=Detections)
    """In source pixels."""
    size: tuple[int, int] = (0, 0)
    scale: Scale | None = None
    placement: Placement | None = None
    error: str | None = None
    photo: "Photo | None" = None
    unplaced: str | None = None
    """Why a photo, or some of its boxes, could not be put on the map."""
    object_ids: Ints | None = None
    """For each box of a placed photo: its object, 0 if it was outvoted, -1 if it has no place."""

    @property
    def unlocated(self) -> Detections:
        if self.object_ids is not None:
            return self.detections[self.object_ids < 0]
        return Detections() if self.placement else self.detections

    @property
    def status(self) -> Status:
        if self.error:
            return "failed"
        if self.input.skip:
            return "skipped"
        if not len(self.detections):
            return "nothing found"
        return "located" if len(self.unlocated) < len(self.detections) else "not located"
