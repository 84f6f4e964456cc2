"""A second search of the images that showed too little to estimate their own scale from."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

from geodet.detection.outcomes import Failed, Outcome
from geodet.errors import Message, some_of
from geodet.results.scanned import Scanned
from geodet.scanning.scale import Size, UnknownScaleError, shared_scales
from geodet.sources.finding import Skipped
from geodet.sources.source import Source

log = logging.getLogger(__name__)


def settle_scales(
    outcomes: list[Outcome], search: Callable[[Source], Outcome], pool: Executor
) -> list[Outcome]:
    """Search such images again at the scale of the others of their size, if those agree.

    Otherwise their failures stand, except beside imagery on the map: they could be no part of its
    count, so they are only skipped.
    """
    scanned = [each for each in outcomes if isinstance(each, Scanned)]
    if not scanned or not any(map(_size_if_unscaled, outcomes)):
        return outcomes
    shared = shared_scales((each.size, each.scale) for each in scanned)
    on_map = any(each.placement or (each.photo and not each.unplaced) for each in scanned)
    skipped = []

    def settle(outcome: Outcome) -> Outcome:
        source, size = outcome.source, _size_if_unscaled(outcome)
        if size in shared:
            options = replace(source.options, gsd_cm=shared[size].mean_cm)
            again = search(replace(source, options=options))
            return replace(again, scale=shared[size]) if isinstance(again, Scanned) else again
        if on_map and size and isinstance(outcome, Failed):
            skipped.append(source.name)
            return Skipped(source, "of unknown scale")
        return outcome

    outcomes = list(pool.map(settle, outcomes))
    if skipped:
        why = "not searched, as too few objects show to estimate a scale from. Pass $gsd_cm."
        log.warning(Message(f"{some_of(sorted(skipped))}: {why}", "gsd_cm"))
    return outcomes


def _size_if_unscaled(outcome: Outcome) -> Size | None:
    if isinstance(outcome, Failed) and isinstance(outcome.error, UnknownScaleError):
        return outcome.error.size
    if isinstance(outcome, Scanned) and outcome.scale.basis == "guess":
        return outcome.size
    return None
