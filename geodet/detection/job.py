"""A worker's side of a cluster run."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import cv2

from geodet.boxes import Detections
from geodet.detection.findings import Look
from geodet.detection.options import Options
from geodet.detection.search import Search
from geodet.errors import GeodetError
from geodet.imagery.raster import Raster
from geodet.models.model import Model
from geodet.scanning.grid import Chip
from geodet.scanning.scale import Scale, view_for
from geodet.scanning.scanner import Scanner, no_progress


@dataclass(frozen=True)
class Job:
    """What all the tasks of a run share. A worker keeps one, and so starts the model once.

    `tasks` is how many like this one the run has, to weigh starting a GPU.
    """

    model: Model
    options: Options

    def whole(self, path: str, keypoints: bool, tasks: int) -> Look | None:
        with self._open(path, tasks) as (search, raster):
            return search.look(raster, search.photo(raster), no_progress, keypoints)

    def block(self, path: str, scale: Scale, chips: Sequence[Chip], tasks: int) -> Detections:
        """Candidates before NMS, which has to see the whole raster."""
        with self._open(path, tasks) as (search, raster):
            view = view_for(raster, self.model.card, scale.gsd_cm)
            return search.scanner.candidates(view, chips, search.thresholds)

    @contextmanager
    def _open(self, path: str, tasks: int) -> Iterator[tuple[Search, Raster]]:
        cv2.setNumThreads(1)  # for good, or one task's end would undo it for the others
        # A task is the work of one of Dask's threads.
        with Scanner(self.model, self.options.device, 1, self.options.chip_size) as scanner:
            scanner.sources = tasks
            search = Search(scanner, self.options)
            with search.open(path) as raster:
                yield search, raster


def attempt(method: Callable[..., object], job: Job, *arguments: object) -> object:
    """A user's fault is returned, as the errors of GDAL that it is chained to do not travel."""
    try:
        return method(job, *arguments)
    except GeodetError as error:
        return type(error)(f"On the worker {socket.gethostname()}: {error}")
