"""What became of one input."""

from dataclasses import dataclass, field
from typing import Literal

from geodet.boxes import Detections
from geodet.detection.inputs import Input
from geodet.detection.scale import Scale
from geodet.imagery.placement import Placement

Status = Literal["located", "nothing found", "not located", "skipped", "failed"]


@dataclass(frozen=True)
class Findings:
    input: Input
    detections: Detections = field(default_factory=Detections)
    """In source pixels."""
    size: tuple[int, int] = (0, 0)
    scale: Scale | None = None
    placement: Placement | None = None
    error: str | None = None

    @property
    def status(self) -> Status:
        if self.error:
            return "failed"
        if self.input.skip:
            return "skipped"
        if not len(self.detections):
            return "nothing found"
        return "located" if self.placement else "not located"
