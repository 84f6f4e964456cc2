"""A vector layer drawn over one or more rasters."""

import logging
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import shapely

from geodet.boxes import centres, corner_points, sizes
from geodet.errors import InputError
from geodet.imagery.placement import shapes_to_pixels
from geodet.imagery.raster import Raster
from geodet.labels.dataset import Label, Problem, Scene
from geodet.labels.images import checked_label
from geodet.vector.reading import read_layer, split_layer

log = logging.getLogger(__name__)

_CLASS_FIELDS = ("class", "class_name", "classname", "label", "category", "species")
_MAX_CLASSES = 1000


def read_gis(
    rasters: list[Path], path: Path, class_field: str | None, problems: list[Problem]
) -> list[Scene]:
    layer = read_layer(path).reset_index(drop=True)
    blank = layer.geometry.isna() | layer.geometry.is_empty
    problems += [_problem(path, row, "has no geometry; dropped") for row in layer.index[blank]]
    layer = layer[~blank]
    if not layer.empty and (shapely.get_dimensions(layer.geometry.to_numpy()) == 0).all():
        raise InputError(f"{path} holds points. Labels need a size: draw polygons or boxes.")
    names = _class_names(layer, path, class_field)
    crowds = layer["iscrowd"].isin([1, "1"]) if "iscrowd" in layer else None
    parts = layer.geometry.explode(index_parts=False)

    scenes, placed = [], set()
    for raster_path in rasters:
        with Raster(raster_path) as raster:
            size = (raster.width, raster.height)
            shapes = shapes_to_pixels(parts, raster.placement, raster.path)
        bounds = shapely.bounds(shapes)
        touching = ((bounds[:, :2] < size) & (bounds[:, 2:] > 0)).all(axis=1)
        labels = []
        for row, shape in zip(parts.index[touching], shapes[touching], strict=True):
            placed.add(row)
            # With no class it is still an object of some kind, so it must not teach background.
            crowd = not names[row] or (crowds is not None and bool(crowds[row]))
            outline = shapely.get_coordinates(getattr(shape, "exterior", shape))
            label = checked_label(names[row], outline, size, crowd)
            if not isinstance(label, Label):
                problems.append(_problem(path, row, label))
            elif label.name:
                labels.append(label)
            else:
                problems.append(_problem(path, row, "has no class; its area is ignored"))
                labels += [label._replace(name=name) for name in set(names.values()) if name]
        scenes.append(Scene(raster_path, *size, labels))

    if not placed and not layer.empty:
        raise InputError(
            f"No label lies on the imagery: {path} covers {_extent(layer.geometry)}, "
            f"and {raster.path} covers {_extent(_footprint(raster))}."
        )
    outside = layer.index.difference(list(placed))
    problems += [_problem(path, row, "lies outside the imagery; dropped") for row in outside]
    return scenes


def labelled_plots(scene: Scene) -> Any:
    """Where the labels suggest that somebody labelled everything; None for the whole raster.

    Labels closer than a few of their usual gaps form a plot, which is their convex hull.
    """
    boxes = shapely.box(*scene.boxes.T)
    if len(boxes) < 2:
        return shapely.union_all(boxes)
    size = float(np.median(sizes(scene.boxes).max(axis=1)))
    points = shapely.points(centres(scene.boxes))
    gaps = shapely.STRtree(points).query_nearest(points, exclusive=True, return_distance=True)[1]
    reach = max(2 * size, 1.5 * float(np.percentile(gaps, 90)) if len(gaps) else 0)
    # Snapping to a coarse grid first keeps the union quick for any number of labels.
    cells = np.unique(np.floor(centres(scene.boxes) / reach), axis=0)
    near = shapely.box(*(np.hstack([cells - 0.6, cells + 1.6]) * reach).T)
    clusters = shapely.get_parts(shapely.union_all(near))
    cluster, member = shapely.STRtree(points).query(clusters, predicate="contains")
    corners = corner_points(scene.boxes[member]).reshape(-1, 2)
    hulls = shapely.convex_hull(shapely.multipoints(corners, indices=np.repeat(cluster, 4)))
    plots = shapely.union_all(hulls).intersection(scene.area)
    if plots.area > 0.6 * scene.area.area:
        return None
    log.info(
        "%s: the labels cover %.0f%% of it, so only that part is used. Set the part with --aoi.",
        scene.path,
        100 * plots.area / scene.area.area,
    )
    return plots


def _class_names(layer: geopandas.GeoDataFrame, path: Path, field: str | None) -> dict[int, str]:
    """Each row's class, blank where it has none. With no class field, the layer's name."""
    fields = {str(column).strip().lower(): column for column in layer if column != "geometry"}
    if field is not None and field.lower() not in fields:
        raise InputError(f"{path} has no field {field!r}. It has: {', '.join(fields)}.")
    wanted = [field.lower()] if field else _CLASS_FIELDS
    for column in (layer[fields[name]] for name in wanted if name in fields):
        names = column.convert_dtypes().astype("string").fillna("").str.strip()
        if names.nunique() > _MAX_CLASSES:
            raise InputError(
                f"{path}: {column.name!r} has more than the limit of {_MAX_CLASSES:,} classes. "
                "Name the right field with --class-field."
            )
        if (names != "").any():
            return dict(names)
    file, name = split_layer(path)
    return dict.fromkeys(layer.index, name or file.stem)


def _problem(path: Path, row: int, what: str) -> Problem:
    return Problem(f"{path}, feature {row + 1}", what)


def _footprint(raster: Raster) -> geopandas.GeoSeries:
    corners = corner_points(np.array([0.0, 0.0, raster.width, raster.height]))
    if raster.placement is None:
        return geopandas.GeoSeries([shapely.Polygon(corners * (1, -1))])
    outline = shapely.Polygon(raster.placement.to_ground(corners))
    return geopandas.GeoSeries([outline], crs=raster.placement.crs)


def _extent(shapes: geopandas.GeoSeries) -> str:
    on_earth = shapes.crs is not None and shapes.crs.geodetic_crs is not None
    if on_earth and np.isfinite(degrees := shapes.to_crs(4326).total_bounds).all():
        return "longitude {0:.5f} to {2:.5f}, latitude {1:.5f} to {3:.5f}".format(*degrees)
    return "x {0:.1f} to {2:.1f}, y {1:.1f} to {3:.1f}".format(*shapes.total_bounds)
