"""Searching many sources, and putting their result together."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from geodet.arrays import Floats
from geodet.detection.journal import Journal
from geodet.detection.notices import mention_estimates, mention_unplaced
from geodet.detection.outcomes import Failed, Outcome, describe_outcome
from geodet.detection.rescaling import settle_scales
from geodet.detection.search import ScanFunction, Search
from geodet.errors import InputError, SourcesError
from geodet.parallel import map_ahead
from geodet.progress import Progress, no_progress, part_of
from geodet.results.joining import join
from geodet.results.record import Record
from geodet.results.result import Result
from geodet.results.scanned import Scanned
from geodet.sources.finding import Skipped
from geodet.sources.source import Scale, Source

if TYPE_CHECKING:
    from geodet.results.photos import PlacedFlight

_MATCHING_SHARE = 0.2  # of the time that a photo takes


@dataclass(frozen=True)
class Batch:
    """A finished search: its result, and what became of each source."""

    result: Result
    outcomes: list[Outcome]

    @property
    def scanned(self) -> list[Scanned]:
        return [each for each in self.outcomes if isinstance(each, Scanned)]

    @property
    def errors(self) -> list[InputError]:
        return _errors(self.outcomes)

    @property
    def outvoted(self) -> int:
        """Boxes in photos that were dropped because other photos of their place show nothing."""
        return sum(each.outvoted for each in self.scanned)

    def summary(self) -> dict[str, Any]:
        record = self.result.record
        assert record is not None
        return {
            "model": record.model,
            "thresholds": record.thresholds,
            "counts": self.result.counts,
            "total": len(self.result.objects),
            "unlocated": len(self.result.unlocated),
            "outvoted": self.outvoted,
            "sources": list(map(describe_outcome, self.outcomes)),
        }


def search_sources(
    search: Search,
    sources: Sequence[Source | Skipped],
    progress: Progress = no_progress,
    journal: Journal | None = None,
) -> Batch:
    """Search each source and join what they hold. Several photos need a journal for keypoints.

    Raises an `InputError` only if no source at all could be searched.
    """
    wanted = [each for each in sources if isinstance(each, Source)]
    jpegs = sum(each.name.lower().endswith((".jpg", ".jpeg")) for each in wanted)
    matching = _MATCHING_SHARE * jpegs / len(wanted) if jpegs > 1 else 0
    with _scan_function(search) as (scan, threads):
        each_source = part_of(progress, (1 - matching) / len(wanted))
        work = partial(_outcome, search, journal.resuming(scan) if journal else scan)
        # These threads open files and wait on the scanner's, so small files fill every core too.
        pool = ThreadPoolExecutor(threads, thread_name_prefix="geodet-files")
        try:
            outcomes = list(map_ahead(pool, partial(work, each_source), sources, 8 * threads))
            outcomes = settle_scales(outcomes, partial(work, no_progress), pool)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    if not (scanned := [each for each in outcomes if isinstance(each, Scanned)]):
        if errors := _errors(outcomes):
            raise errors[0] if len(errors) == 1 else SourcesError(errors)
        message = "The area of $aoi does not touch the imagery."
        if search.options.aoi is not None and search.options.aoi.crs is None:
            message += " It has no CRS: assign it one in a GIS, and save it as a GeoPackage."
        raise InputError(message, "aoi")
    flights, failed = _place_photos(search, scanned, journal, part_of(progress, matching))
    batch = _finished(search, outcomes, scanned, flights)
    return replace(batch, outcomes=[failed.get(each.source.path, each) for each in batch.outcomes])


@contextmanager
def _scan_function(search: Search) -> Iterator[tuple[ScanFunction, int]]:
    """What does the work, and how many sources at once keep it busy."""
    if search.options.scheduler is None:
        yield search.scan, search.scanner.workers
        return
    from geodet.detection.cluster import connect

    with connect(search, search.options.scheduler) as cluster:
        yield cluster.scan, cluster.sources_at_once


def _outcome(
    search: Search, scan: ScanFunction, progress: Progress, source: Source | Skipped
) -> Outcome:
    """A fault of the source is returned, not raised, so that the other sources go on."""
    if isinstance(source, Skipped):
        return source
    try:
        with source.open() as imagery:
            raster, photo, region = imagery.raster, imagery.photo, search.region(imagery)
            if region is not None and region.is_empty:
                progress(1)
                return Skipped(source, "outside the area of interest")
            placement = raster.placement
            scale, result, _ = scan(imagery, progress)
            return Scanned(
                source.name,
                result.detections,
                raster.size,
                placement,
                source=source,
                scale=scale,
                ground=result.ground,
                region=region,
                date=imagery.date,
                photo=photo,
                unplaced=photo.obstacle if photo else None,
            )
    except InputError as error:
        return Failed(source, error)


def _place_photos(
    search: Search, scanned: list[Scanned], journal: Journal | None, progress: Progress
) -> tuple[list["PlacedFlight"], dict[str, Failed]]:
    """The flights and, by path, the photos that could not be searched at their true scale."""
    failed: dict[str, Failed] = {}
    if not any(each.photo and not each.unplaced for each in scanned):
        return [], failed
    from geodet.photos.keypoints import Keypoints
    from geodet.results.photos import place_photos

    def keypoints(photo: Scanned) -> Keypoints:
        return journal.keypoints(photo.source) if journal else Keypoints()

    def rescan(photo: Scanned, scale: Scale | None, rotation: Floats | None) -> Scanned | None:
        try:
            with photo.source.open() as imagery:
                scale, result, _ = search.rescan(imagery, scale, rotation)
        except InputError as error:
            failed[photo.source.path] = Failed(photo.source, error)
            return None
        return replace(photo, detections=result.detections, ground=result.ground, scale=scale)

    workers = search.scanner.workers
    return place_photos(scanned, keypoints, rescan, search.thresholds, workers, progress), failed


def _finished(
    search: Search, outcomes: list[Outcome], scanned: list[Scanned], flights: list["PlacedFlight"]
) -> Batch:
    card, options = search.scanner.card, search.options
    joined = join(scanned, flights, card.classes, options.crs, options.aoi)
    if "footprints" in joined.companions:
        from geodet.results.photos import mention_doubts

        mention_doubts(joined.companions["footprints"])
    mention_estimates(joined.scanned)
    mention_unplaced(joined.scanned)

    levels = zip(card.names, search.thresholds.tolist(), strict=True)
    record = Record(
        card.name,
        {name: level for name, level in levels if np.isfinite(level)},
        date=datetime.now().date().isoformat(),
        imagery=[each.record() for each in joined.scanned],
        searched=joined.searched,
    )
    updated = iter(joined.scanned)
    outcomes = [next(updated) if isinstance(each, Scanned) else each for each in outcomes]
    return Batch(Result(joined.objects, record, joined.companions), outcomes)


def _errors(outcomes: Sequence[Outcome]) -> list[InputError]:
    return [each.error for each in outcomes if isinstance(each, Failed)]
