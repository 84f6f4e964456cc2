"""What a run has to say about its inputs, in a line for each matter and not for each file."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

from geodet.detection.findings import Findings

log = logging.getLogger(__name__)


def some_of(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"


def by_reason(reasons: Iterable[tuple[str, str | None]]) -> list[tuple[str, str]]:
    """From names with a reason, or none, to each reason with `some_of` its names."""
    names = defaultdict(list)
    for name, why in reasons:
        names[why].append(name)
    return [(some_of(alike), why) for why, alike in names.items() if why]


def mention_unplaced(findings: Sequence[Findings]) -> None:
    for names, why in by_reason((each.input.name, each.unplaced) for each in findings):
        log.warning("Not located in %s: %s.", names, why)


def mention_estimates(findings: Sequence[Findings]) -> None:
    wordings = {
        "estimate": "estimated %s cm/px from the size of the objects",
        "guess": "assumed %s cm/px, as nothing was found to estimate it from",
    }
    for basis, wording in wordings.items():
        alike = [(f.scale.mean_cm or 0, f) for f in findings if f.scale and f.scale.basis == basis]
        if alike:
            low, high = (f"{pick(cm for cm, _ in alike):.1f}" for pick in (min, max))
            who = alike[0][1].input.name if len(alike) == 1 else f"{len(alike)} images"
            span = low if low == high else f"{low} to {high}"
            log.warning(f"%s: no scale is recorded; {wording}. --gsd-cm sets it.", who, span)
