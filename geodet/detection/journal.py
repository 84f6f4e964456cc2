"""What a run of many sources has done so far, so that an interrupted one can go on.

A journal is a folder with a file for each finished source. The file's name is a hash of all that
shaped it, so after any change it is simply not found. It also keeps keypoints out of memory.
"""

import hashlib
import logging
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from geodet.boxes import Detections
from geodet.detection.search import ScanFunction, Search, SourceScan
from geodet.errors import OutputError, reason
from geodet.progress import Progress
from geodet.scanning.scanner import ScanResult
from geodet.sources.source import Imagery, Scale, Source
from geodet.vector.writing import Target
from geodet.version import VERSION

if TYPE_CHECKING:
    from geodet.photos.keypoints import Keypoints

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, folder: Path, search: Search) -> None:
        self._folder = folder
        self._entries: dict[str, Path] = {}
        self.resumed: list[str] = []
        aoi, model = search.options.aoi, search.scanner.model
        self._settings = _digest(
            VERSION,
            _digest(model.card, model.graph, model.weights),
            (search.thresholds.tolist(), search.nms_iou, search.scanner.chip_size),
            None if aoi is None else (aoi.to_wkb().tolist(), str(aoi.crs)),
        )

    def resuming(self, scan: ScanFunction) -> ScanFunction:
        """Wrap `scan` so that it records each source, and skips one that is already recorded."""

        def scan_once(imagery: Imagery, progress: Progress) -> SourceScan:
            source, raster = imagery.source, imagery.raster
            if not raster.is_file:  # there is no telling whether it has changed
                return scan(imagery, progress)
            states = [_state(path) for path in raster.files()]
            name = _digest(self._settings, source.options, states)
            entry = self._entries[source.path] = self._folder / f"{name}.npz"
            if done := _read(entry):
                self.resumed.append(source.path)
                progress(1)
            else:
                _write(entry, done := scan(imagery, progress))
            return done

        return scan_once

    def keypoints(self, source: Source) -> "Keypoints":
        from geodet.photos.keypoints import Keypoints

        try:
            with np.load(self._entries[source.path]) as arrays:
                return Keypoints(arrays["pixels"], arrays["descriptors"])
        except OSError as error:
            raise OutputError(
                f"Cannot read the journal {self._folder}: {reason(error)}."
            ) from error


@contextmanager
def open_journal(search: Search, sources: int, target: Target | None) -> Iterator[Journal | None]:
    """None for a single source. A journal beside a `target` outlives a run that does not finish."""
    if sources < 2:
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


def _write(entry: Path, scan: SourceScan) -> None:
    arrays = scan.result.detections.to_arrays() | (vars(scan.keypoints) if scan.keypoints else {})
    arrays |= {
        "gsd_cm": np.array(scan.scale.gsd_cm or ()),
        "basis": np.array(scan.scale.basis),
        "ground": np.frombuffer(scan.result.ground.wkb, np.uint8),
    }
    try:
        entry.parent.mkdir(exist_ok=True)
        np.savez(entry, allow_pickle=False, **arrays)
    except OSError as error:
        raise OutputError(f"Cannot write the journal {entry.parent}: {reason(error)}.") from error


def _read(entry: Path) -> SourceScan | None:
    """None if it is missing, or was cut short: a zip ends with its index."""
    try:
        with entry.open("rb") as file, np.load(file) as arrays:
            scale = Scale(tuple(arrays["gsd_cm"].tolist()) or None, arrays["basis"].item())
            ground = shapely.from_wkb(arrays["ground"].tobytes())
            return SourceScan(scale, ScanResult(Detections.from_arrays(arrays), ground))
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None
