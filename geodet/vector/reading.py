"""Reading users' vector files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import geopandas
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geodet.errors import InputError, UsageError, reason

LayerLike: TypeAlias = str | Path | geopandas.GeoDataFrame | geopandas.GeoSeries | shapely.Geometry

COMPANIONS = ("footprints", "sightings", "unlocated")
"""Suffixes of the further layers that a result may have beside its main one."""
FORMULA_START = r"(?=[=+\-@\t\r])"
"""Where text in a CSV needs an apostrophe, for a spreadsheet not to run it."""


def read_layer(path: str | Path) -> geopandas.GeoDataFrame:
    """The one layer with geometry in a file, or the one named as `file.gpkg:layer`."""
    with _reading(path) as (file, layer):
        layer = layer or _main_layer(file)
        return pyogrio.read_dataframe(file, layer=layer, force_2d=True, on_invalid="fix")


def read_with_companions(
    path: str | Path,
) -> tuple[geopandas.GeoDataFrame, dict[str, str], dict[str, pandas.DataFrame]]:
    """The layer of `read_layer`, its metadata, and its companion layers by their suffixes."""
    with _reading(path) as (file, layer):
        layer = layer or _main_layer(file)
        metadata = pyogrio.read_info(file, layer)["layer_metadata"] or {}
        names = set(pyogrio.list_layers(file)[:, 0])
        companions = {
            suffix: pyogrio.read_dataframe(file, layer=name)
            for suffix in COMPANIONS
            if (name := f"{layer}_{suffix}") in names
        }
    return read_layer(path), metadata, companions


def as_layer(given: LayerLike, name: str) -> geopandas.GeoDataFrame:
    """A file, or shapes from Python that messages call `name`, as a frame indexed from 0."""
    if isinstance(given, str | Path):
        return read_layer(given)
    if isinstance(given, shapely.Geometry):
        given = [given]
    if isinstance(given, list | tuple) and all(isinstance(x, shapely.Geometry) for x in given):
        given = geopandas.GeoSeries(given)
    if isinstance(given, geopandas.GeoSeries):
        given = geopandas.GeoDataFrame(geometry=given.rename("geometry"))
    if not isinstance(given, geopandas.GeoDataFrame) or given.active_geometry_name not in given:
        kind = type(given).__name__
        raise UsageError(f"{name} is a {kind}. Give a file, GeoDataFrame, GeoSeries or shape.")
    layer = given.reset_index(drop=True)
    if layer.active_geometry_name != "geometry":
        layer = layer.drop(columns="geometry", errors="ignore").rename_geometry("geometry")
    return layer


def read_csv(path: Path) -> pandas.DataFrame:
    """Every column as text, without the apostrophes that `write_csv` puts before formulas."""
    with _reading(path) as (file, _):
        table = pandas.read_csv(file, dtype=str, keep_default_na=False)
    return table.replace(f"^'{FORMULA_START}", "", regex=True)


def split_layer(path: str | Path) -> tuple[Path, str | None]:
    file, _, layer = str(path).rpartition(":")
    if not Path(path).exists() and file and Path(file).is_file():
        return Path(file), layer
    return Path(path), None


def read_areas(given: LayerLike, name: str) -> geopandas.GeoDataFrame:
    """The layer's polygons, with invalid ones mended and features of other kinds left out."""
    layer = as_layer(given, name)
    name = str(given) if isinstance(given, str | Path) else name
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
