"""The one reader of results: any format, of any release, edited or not."""

import json
from pathlib import Path

import geopandas
import pandas
import shapely

from geodet.boxes import Boxes
from geodet.errors import InputError, reason
from geodet.results.mapping import pixel_shapes
from geodet.results.measures import boxes_from_fields
from geodet.results.record import Record
from geodet.results.result import FRAME_KEY, Result
from geodet.results.schema import PIXEL_COLUMNS, SIZE_COLUMNS, has_pixel_boxes, is_measured
from geodet.vector.reading import LayerLike, as_layer, read_csv, read_with_companions, split_layer


def read_result(result: "LayerLike | Result", name: str = "the layer") -> Result:
    """Read what `detect` wrote or returned. Any other layer is a result with no record.

    Args:
        result: A file in any output format, `file.gpkg:layer`, or a GeoDataFrame.
        name: What messages call it, if it is not a file.

    Returns:
        Its `objects`, the `unlocated` boxes that have no place on the map, and the `record` of
        the search: the model, thresholds, date, imagery and the ground that was searched.

    Raises:
        GeodetError: If it cannot be read.
    """
    if isinstance(result, Result):
        return result
    folder, companions = None, {}
    if not isinstance(result, str | Path):
        layer = as_layer(result, name)
        notes = json.loads(layer.attrs.pop(FRAME_KEY, "{}"))
        metadata = notes.get("metadata", {})
        if len(unlocated := pandas.DataFrame(notes.get("unlocated"))):
            companions["unlocated"] = unlocated
    elif Path(name := str(result)).suffix.lower() == ".csv":
        layer, metadata = _from_table(read_csv(Path(result)), name), {}
    else:
        layer, metadata, companions = read_with_companions(result)
        folder = split_layer(result)[0].resolve().parent
    try:
        record = Record.from_metadata(metadata, folder)
    except (KeyError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(f"The metadata of {name} is damaged: {reason(error):.100}.") from error

    if has_pixel_boxes(layer) and (shapeless := layer.geometry.isna()).any():
        table = pandas.DataFrame(layer[shapeless].drop(columns="geometry"))
        if shapeless.all() and not is_measured(layer):  # GeoJSON and CSV cannot hold pixels
            layer = geopandas.GeoDataFrame(table, geometry=pixel_shapes(pixel_boxes(table)))
        else:
            layer, companions = layer[~shapeless], {"unlocated": table, **companions}
    return Result(layer, record, companions, name)


def pixel_boxes(table: pandas.DataFrame) -> Boxes:
    """The boxes of rows that have no shape of their own in pixels."""
    return Boxes.from_bounds(table[PIXEL_COLUMNS].apply(pandas.to_numeric, errors="coerce"))


def _from_table(table: pandas.DataFrame, name: str) -> geopandas.GeoDataFrame:
    """A CSV has centres and sizes in place of shapes."""
    for column in {"lon", "lat", "confidence", *PIXEL_COLUMNS, *SIZE_COLUMNS} & set(table):
        table[column] = pandas.to_numeric(table[column], "coerce")
    if {"lon", "lat"} <= set(table):
        shapes = geopandas.GeoSeries.from_xy(table["lon"], table["lat"], crs=4326)
        if set(SIZE_COLUMNS[:2]) <= set(table):
            sized = table[["lon", "lat", *SIZE_COLUMNS[:2]]].notna().all(axis=1)
            shapes[sized] = shapely.polygons(boxes_from_fields(table[sized]).corners)
        placed = table["lon"].notna() & table["lat"].notna()
        return geopandas.GeoDataFrame(table, geometry=shapes.where(placed))
    if has_pixel_boxes(table) and not is_measured(table):
        return geopandas.GeoDataFrame(table, geometry=[None] * len(table))
    raise InputError(f"{name} has no lon and lat columns, so its objects are not on a map.")
