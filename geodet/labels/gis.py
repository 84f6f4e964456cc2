"""A vector layer drawn over one or more images."""

import logging
from pathlib import Path

import geopandas
import numpy as np
import pandas
import shapely

from geodet.boxes import Boxes
from geodet.errors import InputError, Message
from geodet.imagery.placement import flipped
from geodet.imagery.raster import Raster
from geodet.labels.class_field import as_texts, find_class_field
from geodet.labels.dataset import Label, Problem, Scene
from geodet.labels.images import checked_label
from geodet.labels.outlines import are_upright_boxes
from geodet.results.pixels import Overlay
from geodet.results.reading import read_result
from geodet.sources.source import Source
from geodet.vector.reading import LayerLike, on_earth, split_layer

log = logging.getLogger(__name__)


def read_gis(
    sources: list[Source], given: LayerLike, class_field: str | None, problems: list[Problem]
) -> list[Scene]:
    """A scene for each source. The layer may be the user's own, or a result of `detect`."""
    result = read_result(given, "labels")
    layer, where = result.objects, result.name
    blank = layer.geometry.isna() | layer.geometry.is_empty
    problems += [_problem(where, row, "has no geometry; dropped") for row in layer.index[blank]]
    layer = layer[~blank]
    if not layer.empty and (shapely.get_dimensions(layer.geometry.to_numpy()) == 0).all():
        raise InputError(f"{where} holds points. Labels need a size: draw polygons or boxes.")
    field = find_class_field(layer, where, class_field)

    def names_of(rows: pandas.DataFrame) -> pandas.Series:
        return as_texts(rows[field]) if field else pandas.Series(_layer_name(given), rows.index)

    by_class = dict(list(layer.geometry.groupby(names_of(layer))))
    # Boxes that were drawn upright on the map are a little turned on a raster in another CRS.
    upright = {name for name, shapes in by_class.items() if are_upright_boxes(shapes.to_numpy())}

    scenes, placed, overlay = [], set(), Overlay(result, sources)
    for source in sources:
        with source.open() as imagery:
            raster, scale = imagery.raster, imagery.scale
            rows = overlay.on(imagery).explode(index_parts=False)
        placed.update(rows.index)
        labels = _labels(rows, names_of(rows), raster.size, set(by_class) - {""}, where, problems)
        labels = [label.as_upright() if label.name in upright else label for label in labels]
        scenes.append(Scene(source, raster.size, scale, labels))

    if not placed and not layer.empty:
        raise InputError(
            f"No label lies on the imagery: {where} covers {_extent(layer.geometry)}, "
            f"and {raster.path} covers {_extent(_footprint(raster))}."
        )
    outside = layer.index.difference(list(placed))
    problems += [_problem(where, row, "lies outside the imagery; dropped") for row in outside]
    return scenes


def _labels(
    rows: geopandas.GeoDataFrame,
    names: pandas.Series,
    size: tuple[int, int],
    classes: set[str],
    where: str,
    problems: list[Problem],
) -> list[Label]:
    labels = []
    crowds = rows["iscrowd"].isin([1, "1"]) if "iscrowd" in rows else np.zeros(len(rows), bool)
    for row, shape, name, crowd in zip(rows.index, rows.geometry, names, crowds, strict=True):
        outline = shapely.get_coordinates(getattr(shape, "exterior", shape))
        label = checked_label(name, outline, size, bool(crowd))
        if not isinstance(label, Label):
            problems.append(_problem(where, row, label))
        elif name:
            labels.append(label)
        else:  # it is still an object of some kind, so it must not teach background
            problems.append(_problem(where, row, "has no class; its area is ignored"))
            labels += [label._replace(name=each, crowd=True) for each in sorted(classes)]
    return labels


def labelled_plots(scene: Scene) -> shapely.Geometry | None:
    """Where the labels suggest that somebody labelled everything; None for the whole raster.

    Labels closer than a few of their usual gaps form a plot, which is their convex hull.
    """
    boxes = scene.boxes.envelopes
    if len(boxes) < 2:
        return shapely.union_all(shapely.polygons(boxes.corners))
    size = float(np.median(boxes.lengths))
    points = shapely.points(boxes.centres)
    gaps = shapely.STRtree(points).query_nearest(points, exclusive=True, return_distance=True)[1]
    reach = max(2 * size, 1.5 * float(np.percentile(gaps, 90)) if len(gaps) else 0)
    # Snapping to a coarse grid first keeps the union quick for any number of labels.
    cells = np.unique(np.floor(boxes.centres / reach), axis=0)
    near = shapely.polygons(Boxes.from_centres(cells + 0.5, (2.2, 2.2)).scaled(reach).corners)
    clusters = shapely.get_parts(shapely.union_all(near))
    cluster, member = shapely.STRtree(points).query(clusters, predicate="contains")
    corners = boxes.corners[member].reshape(-1, 2)
    hulls = shapely.convex_hull(shapely.multipoints(corners, indices=np.repeat(cluster, 4)))
    plots = shapely.union_all(hulls).intersection(scene.area)
    if plots.area > 0.6 * scene.area.area:
        return None
    share = f"{plots.area / scene.area.area:.0%}"
    used = f"{scene.path}: the labels cover {share} of it, so only that part is used."
    log.info(Message(f"{used} Set the part with $aoi.", "aoi"))
    return plots


def _layer_name(given: LayerLike) -> str:
    """The class of labels that have no field for it."""
    if not isinstance(given, str | Path):
        return "object"
    file, layer = split_layer(given)
    return layer or file.stem


def _problem(where: str, row: int, what: str) -> Problem:
    return Problem(f"{where}, feature {row + 1}", what)


def _footprint(raster: Raster) -> geopandas.GeoSeries:
    outline = shapely.box(0, 0, *raster.size)
    if raster.placement is None:
        return geopandas.GeoSeries([flipped(outline)])
    return geopandas.GeoSeries(
        [raster.placement.shape_to_ground(outline)], crs=raster.placement.crs
    )


def _extent(shapes: geopandas.GeoSeries) -> str:
    if on_earth(shapes) and np.isfinite(degrees := shapes.to_crs(4326).total_bounds).all():
        return "longitude {0:.5f} to {2:.5f}, latitude {1:.5f} to {3:.5f}".format(*degrees)
    return "x {0:.1f} to {2:.1f}, y {1:.1f} to {3:.1f}".format(*shapes.total_bounds)
