"""Reading users' vector files."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import geopandas
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geodet.errors import InputError, UsageError, reason
from geodet.files import why_unreadable
from geodet.vector.companions import companion_names, is_companion
from geodet.vector.gdal_files import plainly_named

LayerLike: TypeAlias = str | Path | geopandas.GeoDataFrame | geopandas.GeoSeries | shapely.Geometry

_IN_ZIPS = (".shp", ".gpkg", ".geojson", ".fgb", ".kml", ".gml", ".dxf", ".tab", ".gdb", ".csv")
_TEXT_TABLES = (".csv", ".tsv")
_WKT_COLUMNS = ("wkt", "wkt_geom", "geometry", "geom", "the_geom")


@dataclass(frozen=True)
class _Layer:
    """A layer of a vector file. It can be read only inside `_open_layer`."""

    dataset: str
    """The file as GDAL names it."""
    name: str
    has_geometry: bool

    def read(self) -> pandas.DataFrame:
        options = _open_options(self.dataset)
        frame = pyogrio.read_dataframe(
            self.dataset, self.name, force_2d=True, on_invalid="fix", **options
        )
        if options:
            _check_wkt(frame)
        return frame

    def metadata(self) -> dict[str, str]:
        return dict(self._info()["layer_metadata"] or {})

    def is_companion_of(self, main: "_Layer") -> bool:
        if self.dataset != main.dataset or self.name not in companion_names(main.name):
            return False
        info = self._info()
        columns = filter(None, [*info["fields"], info["geometry_name"]])
        return is_companion(self.name, main.name, self.metadata(), columns)

    def _info(self) -> Any:
        return pyogrio.read_info(self.dataset, self.name)


def read_layer(path: str | Path) -> geopandas.GeoDataFrame:
    """The one layer with geometry in a file, or the one named as `file.gpkg:layer`."""
    with _open_layer(path) as (layer, _):
        return layer.read()


def read_with_companions(
    path: str | Path,
) -> tuple[geopandas.GeoDataFrame, dict[str, str], dict[str, pandas.DataFrame]]:
    """The layer of `read_layer`, its metadata, and its companion layers by their suffixes."""
    with _open_layer(path) as (layer, others):
        companions = {
            other.name.removeprefix(f"{layer.name}_"): other.read()
            for other in others
            if other.is_companion_of(layer)
        }
        return layer.read(), layer.metadata(), companions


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


@contextmanager
def _open_layer(path: str | Path) -> Iterator[tuple[_Layer, list[_Layer]]]:
    """The layer that `path` stands for, and all those of its file."""
    file, name = split_layer(path)
    # The warnings are GDAL's remarks on what it mends.
    with input_errors(file), plainly_named(file) as plain, warnings.catch_warnings(action="ignore"):
        layers = [layer for dataset in _datasets(plain) for layer in _layers(dataset)]
        yield _choose([layer for layer in layers if layer.has_geometry], file, name), layers


@contextmanager
def input_errors(file: Path) -> Iterator[None]:
    """Refuse what is no readable file or folder, and turn the block's faults into `InputError`."""
    if why := why_unreadable(file):
        raise InputError(f"{file} {why}.")
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {file}: {reason(error)}.") from error
    except UnicodeError as error:
        raise InputError(f"Cannot read {file}: its text is not UTF-8. Save it as UTF-8.") from error
    except (DataSourceError, DataLayerError, ValueError, zipfile.BadZipFile) as error:
        cause = reason(error)
        if "not recognized as" in cause:  # which goes on to name a temporary copy, and drivers
            cause = "it is empty, damaged, or in no format that GDAL knows"
        raise InputError(f"Cannot read {file} as a vector layer: {cause}.") from error


def split_layer(path: str | Path) -> tuple[Path, str | None]:
    """The file and the layer of `file.gpkg:layer`. Either may have colons of its own."""
    text = str(path)
    # Unlike `Path`'s, these tests do not raise in a folder that cannot be read.
    if not os.path.exists(text):  # noqa: PTH110
        for colon in reversed([index for index, letter in enumerate(text) if letter == ":"]):
            file = text[:colon]
            if os.path.exists(file) and PurePosixPath(file).suffix:  # noqa: PTH110
                return Path(file), text[colon + 1 :] or None
    return Path(path), None


def on_earth(layer: geopandas.GeoDataFrame | geopandas.GeoSeries) -> bool:
    """False for pixels and for a local site grid."""
    return layer.crs is not None and layer.crs.geodetic_crs is not None


def _datasets(file: Path) -> list[str]:
    """GDAL's names for the file, or for the vector files at any depth of a zip."""
    if file.suffix.lower() != ".zip" or file.is_dir():
        return [str(file)]
    with zipfile.ZipFile(file) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    found = {
        member.parent if member.parent.suffix.lower() == ".gdb" else member
        for member in members
        if not member.name.startswith(".")  # as macOS's `._*` twins do
    }
    return [f"/vsizip/{file}/{each}" for each in sorted(found) if each.suffix.lower() in _IN_ZIPS]


def _layers(dataset: str) -> list[_Layer]:
    if options := _open_options(dataset):  # which `list_layers` does not take
        info = pyogrio.read_info(dataset, **options)
        listed = [(info["layer_name"], info["geometry_type"])]
    else:
        listed = pyogrio.list_layers(dataset)
    return [_Layer(dataset, name, bool(geometry_type)) for name, geometry_type in listed]


def _choose(layers: list[_Layer], file: Path, name: str | None) -> _Layer:
    """Of the layers with geometry, the one called `name`, or else the only one."""
    if not layers:
        if file.suffix.lower() in _TEXT_TABLES:
            raise InputError(
                f"{file} has no shapes. Its first line must be a header with a column named WKT, "
                "and its text UTF-8."
            )
        raise InputError(f"{file} has no layer with geometry.")
    if name is None:
        wanted = [each for each in layers if not any(map(each.is_companion_of, layers))]
    else:
        wanted = [each for each in layers if each.name.casefold() == name.casefold()]
    if len(wanted) == 1:
        return wanted[0]
    names = [each.name for each in wanted or layers]
    if not wanted:
        raise InputError(f"{file} has no layer {name!r} with geometry. It has: {', '.join(names)}.")
    if len(set(names)) == 1:
        raise InputError(f"{file} has several layers named {names[0]}. Unzip the one to use.")
    raise InputError(
        f"{file} has several layers ({', '.join(names)}). Name one, as in {file}:{names[0]}."
    )


def _open_options(dataset: str) -> dict[str, str]:
    is_text = dataset.lower().endswith(_TEXT_TABLES)
    return {"GEOM_POSSIBLE_NAMES": ",".join(_WKT_COLUMNS)} if is_text else {}


def _check_wkt(table: geopandas.GeoDataFrame) -> None:
    """GDAL gives a row whose WKT it cannot parse no geometry, and goes on."""
    for column in table.columns.drop("geometry"):
        if column.lower() in _WKT_COLUMNS:
            texts = table.loc[table.geometry.isna(), column].dropna().str.strip()
            for row, text in texts[texts != ""].items():
                raise ValueError(
                    f"{text[:40]!r} in row {row + 2} is not WKT. Each shape must be whole, in "
                    "double quotes, and written like POLYGON ((0 0, 9.5 0, 0 9.5, 0 0))"
                )
