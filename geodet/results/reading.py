"""The one reader of results: any format, of any release, edited or not."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pandas
import shapely

from geodet.boxes import Boxes
from geodet.errors import InputError, reason
from geodet.results.mapping import pixel_shapes
from geodet.results.measures import boxes_from_fields
from geodet.results.record import Record
from geodet.results.result import FRAME_KEY, Result
from geodet.results.schema import PIXEL_COLUMNS, SIZE_COLUMNS, has_pixel_boxes, is_measured
from geodet.vector.reading import LayerLike, as_layer, read_with_companions, split_layer
from geodet.vector.tables import numbers, read_csv

_FIELDS = {"class", "confidence", "source", "object_id", *PIXEL_COLUMNS, *SIZE_COLUMNS}
_RANGES = {"lon": (-360, 360), "lat": (-90, 90), "confidence": (0, 1)}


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
    elif Path(name := str(result)).suffix.lower() in (".csv", ".tsv"):
        layer, metadata = _from_table(read_csv(Path(result)), name), {}
    else:
        layer, metadata, companions = read_with_companions(result)
        layer = _with_own_names(layer)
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


def _with_own_names(layer: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    """Some programs save the names of fields in capitals."""
    names = {name: name.lower() for name in layer if name.lower() not in layer}
    return layer.rename(columns={old: new for old, new in names.items() if new in _FIELDS})


def _from_table(table: pandas.DataFrame, name: str) -> geopandas.GeoDataFrame:
    """A CSV has centres and sizes in place of shapes."""
    on_earth = {"lon", "lat"} <= set(table)
    in_pixels = has_pixel_boxes(table) and not is_measured(table)
    if not (on_earth or in_pixels or {"x", "y"} <= set(table)):
        raise InputError(
            f"{name} has no lon and lat columns, so its objects are not on a map. "
            f"Its first line, the header, has: {', '.join(table.columns):.200}."
        )
    axes = ["lon", "lat"] if on_earth else [] if in_pixels else ["x", "y"]
    for column in (*axes, "confidence", *PIXEL_COLUMNS, *SIZE_COLUMNS):
        if column in table:
            table[column] = numbers(table[column], name, *_RANGES.get(column, ()))
    if not axes:
        return geopandas.GeoDataFrame(table.reset_index(drop=True), geometry=[None] * len(table))

    _check_centres(table, axes, name)
    table = table.reset_index(drop=True)
    shapes = geopandas.GeoSeries.from_xy(*(table[a] for a in axes), crs=4326 if on_earth else None)
    if on_earth and set(SIZE_COLUMNS[:2]) <= set(table):
        sized = table[[*axes, *SIZE_COLUMNS[:2]]].notna().all(axis=1)
        shapes[sized] = shapely.polygons(boxes_from_fields(table[sized]).corners)
    return geopandas.GeoDataFrame(table, geometry=shapes.where(table[axes[0]].notna()))


def _check_centres(table: pandas.DataFrame, axes: list[str], name: str) -> None:
    if len(halves := table.index[table[axes].isna().sum(axis=1) == 1]):
        raise InputError(f"{name}, row {halves[0]}: one of {' and '.join(axes)} is empty.")
    # A spreadsheet saves as many decimals as it shows, and the fourth of a degree is 11 m.
    centres = table[axes].dropna()
    is_rounded = len(centres) > 1 and np.allclose(centres, centres.round(4), rtol=0, atol=1e-10)
    if "lon" in axes and has_pixel_boxes(table) and is_rounded:
        raise InputError(
            f"The lon and lat of {name} have been rounded, which moves its objects by metres. "
            "Save it with all 8 decimals."
        )
