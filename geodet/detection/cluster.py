"""Handing sources, and blocks of a large raster, to a Dask cluster.

Only the costly part goes out. Planning, merging and writing stay here, so the result is the local
one. Tasks have no side effects, which lets Dask repeat those of a worker that dies.
"""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from geodet.detection.search import Search, SourceScan
from geodet.detection.worker import Worker, attempt
from geodet.errors import GeodetError, InputError, UsageError, reason
from geodet.extras import install_line
from geodet.imagery.raster import Raster
from geodet.progress import Progress
from geodet.scanning.scanner import ScanResult
from geodet.sources.source import Imagery

try:
    import distributed
except ImportError as error:
    raise UsageError(f"$scheduler needs Dask. {install_line('cluster')}", "scheduler") from error

log = logging.getLogger(__name__)

BLOCK_CHIPS = 25
CONNECT_SECONDS, WORKER_SECONDS = 10, 60
_SOURCES_AT_ONCE = (32, 256)  # each holds a file open here


class Cluster:
    def __init__(self, search: Search, client: distributed.Client) -> None:
        self._search, self._client = search, client
        low, high = _SOURCES_AT_ONCE
        self.sources_at_once = min(max(2 * sum(client.nthreads().values()), low), high)
        # As a task's result the model reaches each worker once, and outlives any of them.
        shared = (search.scanner.model, search.options, search.keypoints)
        self._worker = client.submit(Worker, *shared, pure=False)

    def scan(self, imagery: Imagery, progress: Progress) -> SourceScan:
        search, source, raster = self._search, imagery.source, imagery.raster
        if source.dataset is not None:  # pixels from Python are only here
            return search.scan(imagery, progress)
        if raster.is_file:
            source = replace(source, path=str(Path(source.path).absolute()))
        images = search.scanner.images
        # A JPEG or PNG is decoded from its start, so each block would decode much of it again.
        if raster.driver not in ("JPEG", "PNG") and imagery.photo is None:
            (scale, view), region = search.view(imagery), search.region(imagery)
            chips = search.scanner.plan(view, region)
            if len(chips) > BLOCK_CHIPS:
                blocks = [chips[at : at + BLOCK_CHIPS] for at in range(0, len(chips), BLOCK_CHIPS)]
                count = images * len(blocks)
                tasks = [(Worker.scan_block, source, scale, block, count) for block in blocks]
                found = ScanResult.joined(self._results(raster, tasks, progress))
                return SourceScan(scale, found.merged(view, search.nms_iou, region))
        task = (Worker.scan_source, source, images)
        whole: SourceScan = self._results(raster, [task], progress)[0]
        return whole

    def _results(self, raster: Raster, tasks: list[Any], progress: Progress) -> list[Any]:
        try:
            futures = [
                self._client.submit(attempt, method, self._worker, *arguments, pure=False)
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
        message = f"$scheduler takes an address like tcp://host:8786, not {address!r}."
        raise UsageError(message, "scheduler") from error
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
