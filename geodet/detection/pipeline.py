"""Searching many inputs, and joining what they hold."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import pandas
import shapely

from geodet.detection.findings import Findings
from geodet.detection.journal import Journal, open_journal
from geodet.detection.notices import mention_estimates, mention_unplaced
from geodet.detection.run import Run
from geodet.detection.search import Looker, Search
from geodet.errors import InputError
from geodet.parallel import map_ahead
from geodet.results.mapping import pixel_features, pixel_table, stacked
from geodet.results.rasters import raster_features
from geodet.scanning.scanner import Progress, no_progress
from geodet.sources.finding import Input

log = logging.getLogger(__name__)

_LINKING_SHARE = 0.2


def run_search(
    search: Search,
    inputs: Sequence[Input],
    progress: Progress = no_progress,
    journal: Journal | None = None,
) -> Run:
    """Raises only if no input at all could be searched."""
    wanted = [each for each in inputs if not each.skip]
    search.scanner.sources = len(wanted)
    jpegs = sum(each.name.lower().endswith((".jpg", ".jpeg")) for each in wanted)
    linking = _LINKING_SHARE * jpegs / len(wanted) if jpegs > 1 else 0
    with ExitStack() as stack:
        journal = journal or stack.enter_context(open_journal(search, inputs))
        with _looker(search) as (look, threads):
            look = journal.before(look) if journal else look
            each_input = (1 - linking) / max(len(wanted), 1)
            findings = _search_all(
                search, inputs, look, threads, lambda s: progress(s * each_input)
            )
        return _join(search, findings, journal, lambda share: progress(share * linking))


@contextmanager
def _looker(search: Search) -> Iterator[tuple[Looker, int]]:
    """What does the work, and how many inputs keep it busy."""
    if search.options.scheduler is None:
        yield search.look, search.scanner.workers
        return
    from geodet.detection.cluster import connect

    with connect(search, search.options.scheduler) as cluster:
        yield cluster.look, cluster.inputs_at_once


def _search_all(
    search: Search, inputs: Sequence[Input], look: Looker, threads: int, progress: Progress
) -> list[Findings]:
    # These threads open files and wait on the scanner's, so that small files fill every core too.
    pool = ThreadPoolExecutor(threads, thread_name_prefix="geodet-files")
    try:
        return list(map_ahead(pool, lambda each: search(each, progress, look), inputs, 8 * threads))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _join(
    search: Search, findings: list[Findings], journal: Journal | None, progress: Progress
) -> Run:
    if all(each.scale is None for each in findings):
        errors = [each.error for each in findings if each.error]
        raise InputError("\n".join(errors) or f"{search.options.aoi} does not touch the imagery.")
    card, crs = search.scanner.card, search.crs
    layers, companions = [], {}
    if (rasters := [each for each in findings if each.placement]) and rasters[0].placement:
        crs = crs or rasters[0].placement.crs
        layers.append(raster_features(rasters, card.names, crs, search.nms_iou))
    if any(each.photo and not each.unplaced for each in findings):
        from geodet.results.photos import place_photos

        findings, placed = place_photos(search, findings, crs, journal, progress)
        if placed:
            layers.append(placed.objects)
            companions = {"footprints": placed.footprints, "sightings": placed.sightings}
    searched = [each for each in findings if each.scale is not None]
    mention_estimates(searched)
    mention_unplaced(searched)

    if layers:
        objects = layers[0]
        if len(layers) > 1:
            objects = _side_by_side(objects, layers[1], companions["footprints"])
        if rest := [replace(f, detections=f.unlocated) for f in searched if len(f.unlocated)]:
            companions["unlocated"] = pixel_table(rest, card.names)
    elif search.crs:
        raise InputError(f"{searched[0].input.path} is not georeferenced, so --crs cannot apply.")
    else:
        objects = pixel_features(searched, card.names)
    levels = zip(card.names, search.thresholds.tolist(), strict=True)
    thresholds = {name: level for name, level in levels if np.isfinite(level)}
    return Run(objects, findings, card.name, thresholds, companions)


def _side_by_side(
    from_rasters: pandas.DataFrame, from_photos: pandas.DataFrame, footprints: pandas.DataFrame
) -> pandas.DataFrame:
    """A raster has no date and no ties to the photos, so their objects are not merged."""
    if shapely.STRtree(from_rasters.geometry).query(footprints.geometry, "intersects").size:
        log.warning("Photos and rasters show the same ground; objects there are counted in both.")
    return stacked(from_rasters, from_photos)[from_photos.columns]
