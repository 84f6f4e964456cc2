"""Running one model over views. Detection, the service and evaluation all come through here."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import cv2

from geodet.arrays import Floats
from geodet.boxes import Detections
from geodet.errors import InputError
from geodet.imagery.raster import small_gdal_cache
from geodet.imagery.view import View
from geodet.models.devices import cpu_count
from geodet.models.model import Model
from geodet.models.runner import Runner
from geodet.parallel import map_ahead
from geodet.scanning.grid import Chip, plan_chips
from geodet.scanning.merge import merge, owned_by

DEFAULT_CHIP_PX = 1024
MAX_CANDIDATES = 20_000_000

Progress = Callable[[float], object]
"""Called with each further share of a job that is done; the shares add up to 1."""


def no_progress(_: float) -> None:
    """The `Progress` of a job that nobody watches."""


class Scanner:
    """A model and the threads that feed it. A context manager that any thread may use.

    Each thread reads chips and then runs them, so reading overlaps inference on every core.
    `runner` replaces the model's own, for a network that is still being trained.
    """

    def __init__(
        self,
        model: Model,
        device: str = "auto",
        workers: int | None = None,
        chip_size: int | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.model = model
        self.card = model.card
        self.workers = workers or cpu_count()
        self.chip_size = chip_size or max(DEFAULT_CHIP_PX, 6 * self.card.margin_px)
        self.sources = 1
        """How many sources like the current one the job has, to weigh starting a GPU."""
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

    def plan(self, view: View, region: Any = None) -> list[Chip]:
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
        region: Any = None,
        progress: Progress = no_progress,
    ) -> Detections:
        """Every object in the view, or centred in `region`. Both that and the result are in
        source pixels."""
        found = self.candidates(view, self.plan(view, region), thresholds, progress)
        return merge(found, view, self.card.nms_iou if nms_iou is None else nms_iou, region)

    def candidates(
        self,
        view: View,
        chips: Sequence[Chip],
        thresholds: Floats,
        progress: Progress = no_progress,
    ) -> Detections:
        """What the chips own, in the view's pixels and before NMS."""
        runner = self._runner_for(sum(chip.context.area for chip in chips))
        batches = list(_batches(chips, runner.batch_size))
        work = partial(_run_batch, runner, view, thresholds)
        parts, count = [], 0
        for found in map_ahead(self._pool, work, batches, ahead=8 * self.workers):
            parts.append(found)
            if (count := count + len(found)) > MAX_CANDIDATES:
                raise InputError(
                    f"{view.raster.path} gives more than the limit of {MAX_CANDIDATES:,} "
                    "candidate boxes. Raise --threshold, or take it in parts with --aoi."
                )
            progress(1 / len(batches))
        if not batches:
            progress(1)
        return Detections.concatenate(parts)

    def _runner_for(self, pixels: int) -> Runner:
        runner = self._runner or self.model.runner(self._device, pixels * self.sources)
        if runner.device != "cpu":
            self._runner = runner  # once a GPU is started, even small sources are faster on it
        return runner


def _batches(chips: Sequence[Chip], size: int) -> Iterator[Sequence[Chip]]:
    """Runs of neighbouring chips, so that reading stays in order."""
    return (chips[start : start + size] for start in range(0, len(chips), size))


def _run_batch(runner: Runner, view: View, thresholds: Floats, chips: Sequence[Chip]) -> Detections:
    by_shape = defaultdict(list)
    for chip in chips:
        if (rgba := view.read(chip.context)) is None:
            continue
        alpha = cv2.extractChannel(rgba, 3)
        if (needed := chip.trimmed(alpha)) is None:
            continue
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
    return found[found.scores >= thresholds[found.classes]]
