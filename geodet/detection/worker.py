"""A worker's side of a cluster run."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import cv2

from geodet.detection.options import SearchOptions
from geodet.detection.search import Search, SourceScan
from geodet.errors import GeodetError
from geodet.models.model import Model
from geodet.progress import no_progress
from geodet.scanning.grid import Chip
from geodet.scanning.scale import view_for
from geodet.scanning.scanner import Scanner, ScanResult
from geodet.sources.source import Scale, Source


@dataclass(frozen=True)
class Worker:
    """What all the tasks of a run share. Each process keeps one, and so starts the model once.

    `tasks` is how many like this one the run has, to weigh starting a GPU.
    """

    model: Model
    options: SearchOptions
    keypoints: bool

    def scan_source(self, source: Source, tasks: int) -> SourceScan:
        with self._search(tasks) as search, source.open() as imagery:
            return search.scan(imagery, no_progress)

    def scan_block(
        self, source: Source, scale: Scale, chips: Sequence[Chip], tasks: int
    ) -> ScanResult:
        """Candidates before NMS, which has to see the whole raster."""
        with self._search(tasks) as search, source.open() as imagery:
            view = view_for(imagery.raster, self.model.card, scale.gsd_cm)
            return search.scanner.candidates(view, chips, search.thresholds)

    @contextmanager
    def _search(self, tasks: int) -> Iterator[Search]:
        cv2.setNumThreads(1)  # for good, or one task's end would undo it for the others
        options = self.options
        # A task is the work of one of Dask's threads.
        with Scanner(self.model, options.device, 1, options.chip_size, images=tasks) as scanner:
            yield Search(scanner, options, self.keypoints)


def attempt(method: Callable[..., object], worker: Worker, *arguments: object) -> object:
    """A user's fault is returned, as the errors of GDAL that it is chained to do not travel."""
    try:
        return method(worker, *arguments)
    except GeodetError as error:
        message = f"On the worker {socket.gethostname()}: {error.template}"
        return type(error)(message, *error.options)
