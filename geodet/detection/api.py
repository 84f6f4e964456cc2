"""`geodet.detect`, and the fuller form that the command line uses."""

from collections.abc import Sequence
from pathlib import Path

import geopandas
from pyproj import CRS

from geodet.arguments import known_keywords
from geodet.detection.batch import Batch, search_sources
from geodet.detection.destination import Destination
from geodet.detection.journal import open_journal
from geodet.detection.options import SearchOptions
from geodet.detection.search import Search
from geodet.errors import InputError, SourcesError
from geodet.files import paths_among
from geodet.models.model import Model
from geodet.models.store import model_for
from geodet.progress import progress_bar
from geodet.scanning.scanner import Scanner
from geodet.sources.finding import Skipped, SourceLike, find_sources
from geodet.sources.source import ReadOptions, Source
from geodet.vector.reading import LayerLike


class PartialResultError(SourcesError):
    """Some sources failed. `detections` holds what the others gave."""

    def __init__(self, errors: list[InputError], detections: geopandas.GeoDataFrame) -> None:
        super().__init__(errors)
        self.detections = detections


@known_keywords
def detect(
    source: "SourceLike | Sequence[SourceLike]",
    output: str | Path | None = None,
    *,
    model: str | Path | Model | None = None,
    classes: str | Sequence[str] | None = None,
    threshold: float | None = None,
    nms_iou: float | None = None,
    aoi: LayerLike | None = None,
    gsd_cm: float | None = None,
    height_m: float | None = None,
    bands: str | Sequence[int] | None = None,
    source_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    layer: str | None = None,
    preview: str | Path | None = None,
    overwrite: bool = False,
    chip_size: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = False,
) -> geopandas.GeoDataFrame:
    """Find objects in imagery.

    Args:
        source: A raster, photo, folder or URL; an open rasterio dataset, an array or a PIL image;
            or a list of these.
        output: A file to write the result to as well. Its extension picks the format.
        model: A bundled model's name, a model file or a loaded model. By default, the first
            bundled model that knows all of `classes`.
        classes: Only these classes, as a list or as `"a,b"`.
        threshold: The lowest confidence. By default, the model's own for each class.
        nms_iou: Two boxes of one class that overlap by more than this are one object.
        aoi: Only objects centred in these polygons: a file, GeoDataFrame, GeoSeries or shape.
            With no CRS they are in the imagery's, or in degrees.
        gsd_cm: The ground size of a pixel, in place of any recorded or estimated.
        height_m: The height above ground of photos that record none.
        bands: The bands to take as red, green and blue, or one for grey, counted from 1.
        source_crs: The imagery's CRS, where it is missing or wrong.
        crs: The result's CRS. By default, the imagery's.
        layer: The layer's name in `output`.
        preview: A PNG file to draw the boxes in.
        overwrite: Whether to replace an existing result.
        chip_size: The largest chip, in pixels.
        device: `auto`, `cpu`, `cuda` or `mps`.
        workers: Threads. By default, one a core.
        scheduler: The address of a Dask cluster to run on.
        progress: Whether to show a progress bar; None shows one only in a terminal.

    Returns:
        One row an object, so its length is the count. `read_result` gets from it the boxes that
        have no place on the map, and the record of the search.

    Raises:
        GeodetError: For bad input. If only some sources fail, its `detections` has the others'.

    Examples:
        >>> import geodet, numpy
        >>> len(geodet.detect(numpy.full((300, 400, 3), 90, "uint8"), gsd_cm=10))
        0
    """
    reading = ReadOptions.parse(
        bands=bands, source_crs=source_crs, gsd_cm=gsd_cm, height_m=height_m
    )
    options = SearchOptions.parse(
        classes=classes,
        threshold=threshold,
        nms_iou=nms_iou,
        aoi=aoi,
        crs=crs,
        chip_size=chip_size,
        device=device,
        workers=workers,
        scheduler=scheduler,
    )
    destination = Destination.parse(output, layer=layer, preview=preview, overwrite=overwrite)
    sources = find_sources(source, reading)
    batch = detect_batch(sources, options, model, destination, paths_among(aoi), progress)
    if batch.errors:
        raise PartialResultError(batch.errors, batch.result.to_frame())
    return batch.result.to_frame()


def detect_batch(
    sources: Sequence[Source | Skipped],
    options: SearchOptions,
    model: str | Path | Model | None,
    destination: Destination,
    other_inputs: Sequence[str | Path] = (),
    progress: bool | None = False,
) -> Batch:
    """Search the sources and write the result, which may not replace one of `other_inputs`."""
    loaded = model_for(model, options.classes)
    wanted = [each for each in sources if isinstance(each, Source)]
    settings = (options.device, options.workers, options.chip_size)
    with Scanner(loaded, *settings, images=len(wanted)) as scanner:
        search = Search(scanner, options, keypoints=len(wanted) > 1)
        destination.check(wanted, other_inputs, options.crs)
        # The journal goes only once the result is safely written.
        with open_journal(search, len(wanted), destination.target) as journal:
            with progress_bar("Detecting", progress) as bar:
                batch = search_sources(search, sources, bar.update, journal)
            destination.write(batch, loaded.card.names)
    return batch
