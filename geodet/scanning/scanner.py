"""Running one model over views. Detection, the service and evaluation all come through here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import shapely

from geodet.arrays import Floats
from geodet.boxes import Detections
from geodet.errors import InputError
from geodet.imagery.raster import small_gdal_cache
from geodet.imagery.view import View
from geodet.models.devices import cpu_count
from geodet.models.model import Model
from geodet.models.runner import Runner
from geodet.parallel import map_ahead
from geodet.progress import Progress, no_progress
from geodet.scanning.grid import Chip, plan_chips
from geodet.scanning.ground import chip_ground, source_ground
from geodet.scanning.merge import merge, owned_by

DEFAULT_CHIP_PX = 1024
MAX_CANDIDATES = 20_000_000


@dataclass(frozen=True)
class ScanResult:
    detections: Detections
    ground: shapely.Geometry
    """Where the model was shown imagery, in the same pixels as the detections."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        detections = Detections.concatenate(part.detections for part in parts)
        return cls(detections, shapely.union_all([part.ground for part in parts]))

    def merged(self, view: View, nms_iou: float, region: shapely.Geometry | None = None) -> Self:
        """From candidates in the view's pixels to objects in the source's."""
        detections = merge(self.detections, view, nms_iou, region)
        return type(self)(detections, source_ground(self.ground, view))


class Scanner:
    """A model and the threads that feed it. A context manager that any thread may use.

    Each thread reads chips and then runs them, so reading overlaps inference on every core.
    `runner` replaces the model's own, for a network that is still being trained. `images` is how
    many the job has, to weigh starting a GPU.
    """

    def __init__(
        self,
        model: Model,
        device: str = "auto",
        workers: int | None = None,
        chip_size: int | None = None,
        runner: Runner | None = None,
        images: int = 1,
    ) -> None:
        self.model = model
        self.card = model.card
        self.workers = workers or cpu_count()
        self.chip_size = chip_size or max(DEFAULT_CHIP_PX, 6 * self.card.margin_px)
        self.images = images
        self._device = device
        self._runner = runner if runner or device == "auto" else model.runner(device)
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        self._resources.enter_context(small_gdal_cache())
        self._resources.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)  # the chips are the parallel work
        self._pool = ThreadPoolExecutor(self.workers, thread_name_prefix="geodet-chips")
        self._resources.callback(self._pool.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def plan(self, view: View, region: shapely.Geometry | None = None) -> list[Chip]:
        size, margin = self.chip_size, self.card.margin_px
        if view.level.by_rows and view.width > 4 * DEFAULT_CHIP_PX:
            size //= 2  # a whole row of chips has to stay in memory
        if fixed := self.model.chip_px:
            size = fixed if max(view.extent) <= fixed else fixed - 2 * margin
        return plan_chips(view, size, margin, region)

    def scan(
        self,
        view: View,
        thresholds: Floats,
        nms_iou: float | None = None,
        region: shapely.Geometry | None = None,
        progress: Progress = no_progress,
    ) -> ScanResult:
        """Every object in the view, or centred in `region`. Both are in source pixels."""
        region = view.within_reach(region)
        found = self.candidates(view, self.plan(view, region), thresholds, progress)
        return found.merged(view, self.card.nms_iou if nms_iou is None else nms_iou, region)

    def candidates(
        self,
        view: View,
        chips: Sequence[Chip],
        thresholds: Floats,
        progress: Progress = no_progress,
    ) -> ScanResult:
        """What the chips own, in the view's pixels and before NMS."""
        runner = self._runner_for(sum(chip.context.area for chip in chips))
        batches = list(_batches(chips, runner.batch_size))
        work = partial(_run_batch, runner, view, thresholds)
        parts, count = [], 0
        for found in map_ahead(self._pool, work, batches, ahead=8 * self.workers):
            parts.append(found)
            if (count := count + len(found.detections)) > MAX_CANDIDATES:
                raise InputError(
                    f"{view.raster.path} gives more than the limit of {MAX_CANDIDATES:,} "
                    "candidate boxes. Raise $threshold, or take it in parts with $aoi.",
                    "threshold",
                    "aoi",
                )
            progress(1 / len(batches))
        if not batches:
            progress(1)
        return ScanResult.joined(parts)

    def _runner_for(self, pixels: int) -> Runner:
        runner = self._runner or self.model.runner(self._device, pixels * self.images)
        if runner.device != "cpu":
            self._runner = runner  # once a GPU is started, even small sources are faster on it
        return runner


def _batches(chips: Sequence[Chip], size: int) -> Iterator[Sequence[Chip]]:
    """Runs of neighbouring chips, so that reading stays in order."""
    return (chips[start : start + size] for start in range(0, len(chips), size))


def _run_batch(runner: Runner, view: View, thresholds: Floats, chips: Sequence[Chip]) -> ScanResult:
    by_shape, grounds = defaultdict(list), []
    for chip in chips:
        if (rgba := view.read(chip.context)) is None:
            continue
        alpha = cv2.extractChannel(rgba, 3)
        if (needed := chip.trimmed(alpha)) is None:
            continue
        grounds.append(chip_ground(chip, alpha))
        if runner.batch_size == 1:  # a GPU gains more from chips of one shape
            part = needed.context.within(chip.context)
            chip, rgba, alpha = needed, rgba[part], alpha[part]
        by_shape[alpha.shape].append((chip, alpha, cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)))

    parts = []
    for alike in by_shape.values():
        results = runner([rgb for _, _, rgb in alike], float(thresholds.min()))
        for (chip, alpha, _), candidates in zip(alike, results, strict=True):
            parts.append(owned_by(chip, candidates, alpha))
    found = Detections.concatenate(parts)
    return ScanResult(found[found.scores >= thresholds[found.classes]], shapely.union_all(grounds))
