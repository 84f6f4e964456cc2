"""What a run of many inputs has done so far, so that an interrupted one can go on.

A journal is a folder with a file for each finished input. The file's name is a hash of all that
shaped it, so after any change it is simply not found. It also keeps keypoints out of memory.
"""

import hashlib
import logging
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geodet.boxes import Detections
from geodet.detection.findings import Look
from geodet.detection.search import Looker, Search
from geodet.errors import OutputError, reason
from geodet.imagery.raster import Raster, is_url
from geodet.scanning.scale import Scale
from geodet.scanning.scanner import Progress
from geodet.sources.finding import Input
from geodet.vector.writing import Target
from geodet.version import VERSION

if TYPE_CHECKING:
    from geodet.photos.keypoints import Keypoints
    from geodet.photos.photo import Photo

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, folder: Path, search: Search) -> None:
        self._folder = folder
        self._entries: dict[str, Path] = {}
        self.resumed: list[str] = []
        options, model = search.options, search.scanner.model
        self._settings = _digest(
            VERSION,
            _digest(model.card, model.graph, model.weights),
            (search.thresholds.tolist(), search.nms_iou, search.scanner.chip_size),
            (options.gsd_cm, options.height_m, options.bands, options.source_crs),
            None if search.aoi is None else (search.aoi.to_wkb().tolist(), str(search.aoi.crs)),
        )

    def before(self, look: Looker) -> Looker:
        """`look`, spared the inputs that are done."""

        def once(
            raster: Raster, photo: "Photo | None", progress: Progress, keypoints: bool = True
        ) -> Look | None:
            if is_url(raster.path):  # there is no telling whether it has changed
                return look(raster, photo, progress, keypoints)
            name = _digest(self._settings, [_state(path) for path in raster.files()])
            entry = self._entries[raster.path] = self._folder / f"{name}.npz"
            if seen := _read(entry):
                self.resumed.append(raster.path)
                progress(1)
            elif seen := look(raster, photo, progress, keypoints):
                _write(entry, seen)
            return seen

        return once

    def keypoints(self, path: str) -> "Keypoints":
        from geodet.photos.keypoints import Keypoints

        try:
            with np.load(self._entries[path]) as arrays:
                return Keypoints(arrays["pixels"], arrays["descriptors"])
        except OSError as error:
            raise OutputError(
                f"Cannot read the journal {self._folder}: {reason(error)}."
            ) from error


@contextmanager
def open_journal(
    search: Search, inputs: Sequence[Input], target: Target | None = None
) -> Iterator[Journal | None]:
    """None for a single input. A journal beside a `target` outlives a run that does not finish."""
    if sum(not each.skip for each in inputs) < 2:
        yield None
    elif target is None:
        with tempfile.TemporaryDirectory(prefix="geodet-", ignore_cleanup_errors=True) as name:
            yield Journal(Path(name), search)
    else:
        folder = target.path.with_name(
            f".geodet-journal-{_digest(target.path.name, target.layer):.8}"
        )
        yield (journal := Journal(folder, search))
        if journal.resumed:
            log.info("Resumed an earlier run: %d files were already done.", len(journal.resumed))
        shutil.rmtree(folder, ignore_errors=True)


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else ascii(part).encode())
    return digest.hexdigest()[:32]


def _state(path: str) -> tuple[object, ...]:
    with suppress(OSError):  # a virtual raster may draw on URLs
        status = Path(path).stat()
        return os.path.realpath(path), status.st_size, status.st_mtime_ns
    return (path,)


def _write(entry: Path, seen: Look) -> None:
    arrays = vars(seen.detections) | (vars(seen.keypoints) if seen.keypoints else {})
    try:
        entry.parent.mkdir(exist_ok=True)
        np.savez(entry, gsd_cm=seen.scale.gsd_cm or (), basis=seen.scale.basis, **arrays)
    except OSError as error:
        raise OutputError(f"Cannot write the journal {entry.parent}: {reason(error)}.") from error


def _read(entry: Path) -> Look | None:
    """None if it is missing, or was cut short: a zip ends with its index."""
    try:
        with entry.open("rb") as file, np.load(file) as arrays:
            scale = Scale(tuple(arrays["gsd_cm"].tolist()) or None, arrays["basis"].item())
            return Look(scale, Detections(arrays["boxes"], arrays["scores"], arrays["classes"]))
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None
