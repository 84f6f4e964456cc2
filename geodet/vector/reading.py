"""Reading users' vector files, and geodet's own results."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import geopandas
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geodet.errors import InputError, reason

COMPANIONS = ("footprints", "sightings", "unlocated")
"""Suffixes of the further layers that a result may have beside its main one."""
CLASSES_KEY = "geodet_classes"
"""The metadata item in which a GeoPackage layer lists, as JSON, the classes searched for."""
FORMULA_START = r"(?=[=+\-@\t\r])"
"""Where text in a CSV needs an apostrophe, for a spreadsheet not to run it."""


def read_layer(path: str | Path) -> geopandas.GeoDataFrame:
    """The one layer with geometry in a file, or the one named as `file.gpkg:layer`."""
    with _reading(path) as (file, layer):
        layer = layer or _main_layer(file)
        return pyogrio.read_dataframe(file, layer=layer, force_2d=True, on_invalid="fix")


def read_result(path: str | Path) -> tuple[geopandas.GeoDataFrame, list[str]]:
    """A result in any format, and the classes that were searched for, where it records them."""
    if Path(path).suffix.lower() != ".csv":
        objects = read_layer(path)
        with _reading(path) as (file, layer):
            notes = pyogrio.read_info(file, layer or _main_layer(file))["layer_metadata"] or {}
            return objects, json.loads(notes.get(CLASSES_KEY, "[]"))
    with _reading(path) as (file, _):
        table = read_csv(file)
    if not {"lon", "lat"} <= set(table):
        raise InputError(f"{path} has no lon and lat columns, so its objects are not on a map.")
    lon, lat = (pandas.to_numeric(table[axis], "coerce") for axis in ("lon", "lat"))
    points = geopandas.GeoSeries.from_xy(lon, lat, crs=4326).where(lon.notna() & lat.notna())
    return geopandas.GeoDataFrame(table, geometry=points), []


def read_csv(path: Path) -> pandas.DataFrame:
    """Every column as text, without the apostrophes that `write_csv` puts before formulas."""
    table = pandas.read_csv(path, dtype=str, keep_default_na=False)
    return table.replace(f"^'{FORMULA_START}", "", regex=True)


def split_layer(path: str | Path) -> tuple[Path, str | None]:
    file, _, layer = str(path).rpartition(":")
    if not Path(path).exists() and file and Path(file).is_file():
        return Path(file), layer
    return Path(path), None


def read_areas(path: str | Path) -> geopandas.GeoDataFrame:
    return only_areas(read_layer(path), str(path))


def only_areas(layer: geopandas.GeoDataFrame, name: str) -> geopandas.GeoDataFrame:
    """The layer's polygons, with invalid ones mended and features of other kinds left out."""
    mended = shapely.make_valid(layer.geometry.to_numpy(), method="structure")
    areas = layer.set_geometry(mended, crs=layer.crs)[shapely.area(mended) > 0]
    if areas.empty:
        raise InputError(f"{name} holds no polygons.")
    return areas


def on_earth(layer: geopandas.GeoDataFrame | geopandas.GeoSeries) -> bool:
    """False for pixels and for a local site grid."""
    return layer.crs is not None and layer.crs.geodetic_crs is not None


@contextmanager
def _reading(path: str | Path) -> Iterator[tuple[Path, str | None]]:
    file, layer = split_layer(path)
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's remarks on what it mends
            yield file, layer
    except InputError:
        raise
    except (DataSourceError, DataLayerError, OSError, ValueError) as error:
        cause = reason(error).split(".; It might help")[0]
        raise InputError(f"Cannot read {path} as a vector layer: {cause}.") from error


def _main_layer(file: Path) -> str:
    names: list[str] = [name for name, geometry in pyogrio.list_layers(file) if geometry]
    companions = {f"{name}_{suffix}" for name in names for suffix in COMPANIONS}
    names = [name for name in names if name not in companions]
    if len(names) == 1:
        return names[0]
    if not names:
        raise InputError(f"{file} has no layer with geometry.")
    raise InputError(
        f"{file} has several layers ({', '.join(names)}). Name one, as in {file}:{names[0]}."
    )
