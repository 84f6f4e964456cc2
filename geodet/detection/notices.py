"""What a search has to say about its sources, in a line for each matter and not for each file."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

from geodet.errors import Message, some_of
from geodet.results.scanned import Scanned

log = logging.getLogger(__name__)

_ESTIMATES = {
    "estimate": "estimated {} cm/px from the size of the objects",
    "guess": "assumed {} cm/px, as nothing was found to estimate it from",
}


def by_reason(
    reasons: Iterable[tuple[str, Message | str | None]],
) -> list[tuple[str, Message | str]]:
    """From names with a reason, or none, to each reason with `some_of` its names."""
    names = defaultdict(list)
    for name, why in reasons:
        names[why].append(name)
    return [(some_of(alike), why) for why, alike in names.items() if why]


def mention_unplaced(scanned: Sequence[Scanned]) -> None:
    for names, why in by_reason((each.name, each.unplaced) for each in scanned):
        log.warning(Message.around(f"Not located in {names}: {{}}.", why))


def mention_estimates(scanned: Sequence[Scanned]) -> None:
    for basis, wording in _ESTIMATES.items():
        if alike := [each for each in scanned if each.scale.basis == basis]:
            scales = [each.scale.mean_cm or 0 for each in alike]
            low, high = f"{min(scales):.1f}", f"{max(scales):.1f}"
            who = alike[0].name if len(alike) == 1 else f"{len(alike)} images"
            how = wording.format(low if low == high else f"{low} to {high}")
            log.warning(Message(f"{who}: no scale is recorded; {how}. $gsd_cm sets it.", "gsd_cm"))
