"""Reading users' vector files."""

import warnings
from pathlib import Path

import geopandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geodet.errors import InputError, reason

COMPANIONS = ("footprints", "sightings", "unlocated")
"""Suffixes of the further layers that a result may have beside its main one."""


def read_layer(path: str | Path) -> geopandas.GeoDataFrame:
    """The one layer with geometry in a file, or the one named as `file.gpkg:layer`."""
    file, layer = split_layer(path)
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's remarks on what it mends
            layer = layer or _main_layer(file)
            return pyogrio.read_dataframe(file, layer=layer, force_2d=True, on_invalid="fix")
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        cause = reason(error).split(".; It might help")[0]
        raise InputError(f"Cannot read {path} as a vector layer: {cause}.") from error


def split_layer(path: str | Path) -> tuple[Path, str | None]:
    file, _, layer = str(path).rpartition(":")
    if not Path(path).exists() and file and Path(file).is_file():
        return Path(file), layer
    return Path(path), None


def read_areas(path: str | Path) -> geopandas.GeoDataFrame:
    """A layer of polygons, with invalid ones mended and features of other kinds left out."""
    layer = read_layer(path)
    layer.geometry = shapely.make_valid(layer.geometry.array, method="structure")
    areas = layer[shapely.area(layer.geometry.to_numpy()) > 0]
    if areas.empty:
        raise InputError(f"{path} holds no polygons.")
    return areas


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
