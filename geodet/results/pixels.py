"""From a result, or any layer, back to shapes in the pixels of images."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

import geopandas
import numpy as np
import pandas
import shapely

from geodet.boxes import Boxes
from geodet.errors import InputError
from geodet.imagery.placement import flipped, shapes_to_pixels
from geodet.results.reading import pixel_boxes
from geodet.results.result import Result
from geodet.results.schema import has_pixel_boxes, is_measured
from geodet.sources.source import Imagery, Source


class Overlay:
    """A result, ready to be laid on each of some images.

    Shapes on the map go by where they are, so edits count, and any raster of that ground will do.
    An image with no georeferencing gets the boxes that were found in it.
    """

    def __init__(self, result: Result, sources: Sequence[Source]) -> None:
        self._result, self._only_image = result, len(sources) == 1
        objects = result.objects
        self._in_pixels = objects.crs is None and not is_measured(objects)
        # As in the CSV of a local site grid, which does not say what unit its x and y are in.
        self._only_centres = objects.crs is None and (objects.geom_type == "Point").all()
        self._by_image: dict[str, geopandas.GeoDataFrame] = {}
        if has_pixel_boxes(objects):
            boxes = self._boxes_in_own_images()
            paths = boxes["source"].map(_paths_by_name(boxes["source"].dropna().unique(), sources))
            if self._only_image and paths.notna().any():  # so a box added in QGIS needs no source
                paths = paths.mask(boxes["source"].fillna("") == "", sources[0].path)
            self._by_image = dict(list(boxes.groupby(paths)))

    def on(self, imagery: Imagery) -> geopandas.GeoDataFrame:
        """The rows that touch an image, with geometry in its pixels. They keep their index."""
        objects, raster = self._result.objects, imagery.raster
        by_name = self._in_pixels or self._only_centres or raster.placement is None
        if has_pixel_boxes(objects) and by_name:
            if not self._in_pixels:
                self._check_sightings(imagery)
            rows = self._by_image.get(raster.path, objects.iloc[:0])
        elif raster.placement is None and objects.crs is None and not self._only_image:
            raise InputError(
                f"{self._result.name} is in pixels, and does not say which image each shape is on. "
                "Give the one image that it was drawn over."
            )
        else:
            shapes = shapes_to_pixels(objects.geometry, raster.placement, raster.path)
            rows = _with_shapes(objects, shapes)
        return rows[Boxes.from_bounds(rows.bounds).touches(raster.size)]

    def _boxes_in_own_images(self) -> geopandas.GeoDataFrame:
        result, objects = self._result, self._result.objects
        if self._in_pixels:
            return _with_shapes(objects, flipped(objects.geometry.to_numpy()))
        table = pandas.DataFrame(objects.drop(columns="geometry"))
        if "sightings" in result.companions:
            # An object's class is the one in the main layer, and deleting it deletes its sightings.
            sightings = result.companions["sightings"].drop(columns="geometry")
            edited = table.drop(columns=[c for c in sightings if c not in ("class", "object_id")])
            seen = sightings.drop(columns="class").dropna(subset="object_id")
            table = edited.reset_index().merge(seen, on="object_id").set_index("index")
        unlocated = result.unlocated.set_axis(-1 - np.arange(len(result.unlocated)))
        table = pandas.concat([table, unlocated]) if len(unlocated) else table
        return _with_shapes(table, shapely.polygons(pixel_boxes(table).corners))

    def _check_sightings(self, imagery: Imagery) -> None:
        result = self._result
        counts = pandas.to_numeric(result.objects.get("sightings", pandas.Series()), "coerce")
        if imagery.photo and "sightings" not in result.companions and (counts > 1).any():
            raise InputError(
                f"{result.name} has each object's box in only one of its photos. "
                "Use a GeoPackage from geodet detect, which has them all."
            )


def _with_shapes(table: pandas.DataFrame, shapes: Iterable[object]) -> geopandas.GeoDataFrame:
    fields = pandas.DataFrame(table).drop(columns="geometry", errors="ignore")
    return geopandas.GeoDataFrame(fields, geometry=list(shapes))


def _paths_by_name(names: Iterable[str], sources: Sequence[Source]) -> Callable[[str], str | None]:
    """A result's `source` is the tail of its image's path."""
    by_file_name = defaultdict(set)
    for source in sources:
        by_file_name[Path(source.path).name].add(source.path)
    exact = {source.name: source.path for source in sources}
    matched = {}
    for name in names:
        tail = PurePosixPath(name)
        fits = sorted(
            path
            for path in by_file_name[tail.name]
            if Path(path).absolute().parts[-len(tail.parts) :] == tail.parts
        )
        if len(fits) > 1 and sum(source.name == name for source in sources) == 1:
            fits = [exact[name]]
        if len(fits) > 1:
            raise InputError(f"The source {name} could be {fits[0]} or {fits[1]}. Give only one.")
        if fits:
            matched[name] = fits[0]
    return matched.get
