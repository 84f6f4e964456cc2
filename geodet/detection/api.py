"""`geodet.detect`, and the fuller form that the command line uses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas

from geodet.detection.journal import open_journal
from geodet.detection.options import Options
from geodet.detection.outputs import Outputs
from geodet.detection.pipeline import run_search
from geodet.detection.run import Run
from geodet.detection.search import Search
from geodet.errors import InputError
from geodet.models.model import Model
from geodet.models.store import model_for
from geodet.progress import progress_bar
from geodet.scanning.scanner import Scanner
from geodet.sources.finding import find_inputs

Sources = str | Path | Sequence[str | Path]


class PartialResultError(InputError):
    """Some inputs failed. `detections` holds what the others gave."""

    def __init__(self, message: str, detections: geopandas.GeoDataFrame) -> None:
        super().__init__(message)
        self.detections = detections


def detect(
    source: Sources,
    output: str | Path | None = None,
    *,
    model: str | Path | Model | None = None,
    classes: str | Sequence[str] | None = None,
    bands: str | Sequence[int] | None = None,
    layer: str | None = None,
    preview: str | Path | None = None,
    overwrite: bool = False,
    progress: bool | None = False,
    **options: Any,
) -> geopandas.GeoDataFrame:
    """Find objects in rasters, photos or folders of them: one row an object.

    Takes the options of `geodet detect` by their names, with underscores: `threshold`, `gsd_cm`,
    `aoi` and the other fields of `Options`. With `output`, the result is written there too.
    Raises a `GeodetError` for bad input; if only some inputs fail, a `PartialResultError`.
    """
    outputs = Outputs.of(output, layer, preview, overwrite)
    run = detect_run(
        source, Options(**options).with_lists(classes, bands), model, outputs, progress
    )
    if run.errors:
        raise PartialResultError("\n".join(run.errors), run.with_unlocated())
    return run.with_unlocated()


def detect_run(
    source: Sources,
    options: Options,
    model: str | Path | Model | None,
    outputs: Outputs,
    progress: bool | None,
) -> Run:
    inputs = find_inputs([source] if isinstance(source, str | Path) else source)
    loaded = model_for(model, options.classes)
    with Scanner(loaded, options.device, options.workers, options.chip_size) as scanner:
        search = Search(scanner, options)
        outputs.check(search, inputs)
        # The journal goes only once the result is safely written.
        with open_journal(search, inputs, outputs.target) as journal:
            with progress_bar("Detecting", progress) as bar:
                run = run_search(search, inputs, bar.update, journal)
            outputs.write(search, run)
    return run
