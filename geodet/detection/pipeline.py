"""Searching many inputs, and joining what they hold."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from geodet.detection.features import map_features, pixel_features, pixel_table
from geodet.detection.findings import Findings
from geodet.detection.inputs import Input
from geodet.detection.run import Run
from geodet.detection.scanner import Progress, no_progress
from geodet.detection.search import Search
from geodet.errors import InputError
from geodet.parallel import map_ahead

log = logging.getLogger(__name__)


def run_search(search: Search, inputs: Sequence[Input], progress: Progress = no_progress) -> Run:
    """Raises only if no input at all could be searched."""
    scanner = search.scanner
    scanner.sources = count = sum(not each.skip for each in inputs)

    def one(source: Input) -> Findings:
        return search(source, lambda share: progress(share / count))

    # These threads open files and wait on the scanner's, so that small files fill every core too.
    pool = ThreadPoolExecutor(scanner.workers, thread_name_prefix="geodet-files")
    try:
        findings = list(map_ahead(pool, one, inputs, ahead=8 * scanner.workers))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return _join(search, findings)


def _join(search: Search, findings: list[Findings]) -> Run:
    searched = [each for each in findings if each.scale is not None]
    if not searched:
        errors = [each.error for each in findings if each.error]
        raise InputError("\n".join(errors) or f"{search.options.aoi} does not touch the imagery.")
    _mention_estimates(searched)

    card = search.scanner.card
    placed = [each for each in searched if each.placement]
    plain = [each for each in searched if not each.placement]
    companions = {}
    if placed and placed[0].placement:
        objects = map_features(placed, card.names, search.crs or placed[0].placement.crs)
        if any(len(each.detections) for each in plain):
            companions["unlocated"] = pixel_table(plain, card.names)
    elif search.crs:
        raise InputError(f"{plain[0].input.path} is not georeferenced, so --crs cannot apply.")
    else:
        objects = pixel_features(plain, card.names)
    levels = zip(card.names, search.thresholds.tolist(), strict=True)
    thresholds = {name: level for name, level in levels if np.isfinite(level)}
    return Run(objects, findings, card.name, thresholds, companions)


def _mention_estimates(findings: Sequence[Findings]) -> None:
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
