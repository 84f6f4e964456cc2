"""What became of each source of a search."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from geodet.errors import InputError, Message
from geodet.results.scanned import Scanned
from geodet.sources.finding import Skipped
from geodet.sources.source import Source


@dataclass(frozen=True)
class Failed:
    source: Source
    error: InputError


Outcome: TypeAlias = Scanned | Skipped | Failed
Status = Literal["located", "nothing found", "not located", "skipped", "failed"]


def status_of(outcome: Outcome) -> Status:
    if isinstance(outcome, Failed):
        return "failed"
    if isinstance(outcome, Skipped):
        return "skipped"
    if not len(outcome.detections):
        return "nothing found"
    return "located" if len(outcome.unlocated) < len(outcome.detections) else "not located"


def reason_for(outcome: Outcome) -> Message | str | None:
    """Why it failed, was skipped or could not be placed."""
    if isinstance(outcome, Failed):
        return outcome.error
    return outcome.reason if isinstance(outcome, Skipped) else outcome.unplaced


def describe_outcome(outcome: Outcome) -> dict[str, Any]:
    scanned = outcome if isinstance(outcome, Scanned) else None
    return {
        "source": outcome.source.name,
        "status": status_of(outcome),
        "boxes": len(scanned.detections) if scanned else 0,
        "gsd_cm": scanned and scanned.scale.mean_cm,
        "gsd_basis": scanned and scanned.scale.basis,
        "reason": reason_for(outcome),
    }
