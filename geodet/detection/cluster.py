"""Handing inputs, and blocks of a large raster, to a Dask cluster.

Only the costly part goes out. Planning, merging and writing stay here, so the result is the local
one. Tasks have no side effects, which lets Dask repeat those of a worker that dies.
"""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geodet.boxes import Detections
from geodet.detection.findings import Look
from geodet.detection.job import Job, attempt
from geodet.detection.search import Search
from geodet.errors import GeodetError, InputError, UsageError, reason
from geodet.imagery.raster import Raster, is_url
from geodet.scanning.merge import merge
from geodet.scanning.scanner import Progress

if TYPE_CHECKING:
    from geodet.photos.photo import Photo

try:
    import distributed
except ImportError as error:
    raise UsageError('--scheduler needs Dask. Install it: pip install "geodet[cluster]"') from error

log = logging.getLogger(__name__)

BLOCK_CHIPS = 25
CONNECT_SECONDS, WORKER_SECONDS = 10, 60
_INPUTS_AT_ONCE = (32, 256)  # each holds a file open here


class Cluster:
    def __init__(self, search: Search, client: distributed.Client) -> None:
        self._search, self._client = search, client
        low, high = _INPUTS_AT_ONCE
        self.inputs_at_once = min(max(2 * sum(client.nthreads().values()), low), high)
        options = search.options
        aoi = options.aoi and Path(options.aoi).absolute()
        # As a task's result the model reaches each worker once, and outlives any of them.
        self._job = client.submit(Job, search.scanner.model, replace(options, aoi=aoi), pure=False)

    def look(
        self, raster: Raster, photo: "Photo | None", progress: Progress, keypoints: bool = False
    ) -> Look | None:
        search, sources = self._search, self._search.scanner.sources
        path = raster.path if is_url(raster.path) else str(Path(raster.path).absolute())
        # A JPEG or PNG is decoded from its start, so each block would decode much of it again.
        if raster.driver not in ("JPEG", "PNG"):
            scale, view, region = search.prepare(raster)
            chips = search.scanner.plan(view, region)
            if len(chips) > BLOCK_CHIPS:
                blocks = [chips[at : at + BLOCK_CHIPS] for at in range(0, len(chips), BLOCK_CHIPS)]
                tasks = [(Job.block, path, scale, block, sources * len(blocks)) for block in blocks]
                found = Detections.concatenate(self._results(raster, tasks, progress))
                return Look(scale, merge(found, view, search.nms_iou, region))
        task = (Job.whole, path, keypoints, sources)
        seen: Look | None = self._results(raster, [task], progress)[0]
        return seen

    def _results(self, raster: Raster, tasks: list[Any], progress: Progress) -> list[Any]:
        try:
            futures = [
                self._client.submit(attempt, method, self._job, *arguments, pure=False)
                for method, *arguments in tasks
            ]
            results = []
            for future in futures:
                if isinstance(result := future.result(), GeodetError):
                    raise result
                results.append(result)
                progress(1 / len(futures))
        except distributed.KilledWorker as error:
            message = f"{raster.path} ended every worker that took it. They may be short of memory."
            raise InputError(message) from error
        except GeodetError:
            raise
        except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
            raise GeodetError(f"Lost the scheduler at {self._search.options.scheduler}.") from error
        return results


@contextmanager
def connect(search: Search, address: str) -> Iterator[Cluster]:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        message = f"--scheduler takes an address like tcp://host:8786, not {address!r}."
        raise UsageError(message) from error
    except (OSError, RuntimeError, TypeError) as error:
        raise GeodetError(
            f"Cannot reach a scheduler at {address}: {reason(error):.200}."
        ) from error
    try:
        if not client.nthreads():
            log.warning("Waiting for a worker to join %s.", address)
            try:
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError as error:
                message = f"{address} has no workers. Start one: dask worker {address}"
                raise GeodetError(message) from error
        yield Cluster(search, client)
    finally:
        client.close()
