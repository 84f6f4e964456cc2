"""One writer for every output format."""

import sqlite3
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import geopandas
import numpy as np
import pandas
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS
from pyproj.exceptions import ProjError

from geodet.antimeridian import centroids
from geodet.errors import OutputError, UsageError, reason
from geodet.files import check_target, draft_of, output_errors, replacing
from geodet.vector import geopackage, shapefile
from geodet.vector.draft import write_draft
from geodet.vector.gdal_files import write_layer
from geodet.vector.reading import on_earth, split_layer
from geodet.vector.tables import write_csv

DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".shp": "ESRI Shapefile",
    ".csv": "CSV",
}
# Boxes in pixels have no CRS, and a Shapefile has neither long field names nor times of day.
_EXPECTED_WARNINGS = (
    "'crs' was not provided|Normalized/laundered field|.* though DateTime requested"
)


@dataclass(frozen=True)
class Target:
    """A layer to be written. The old result stays whole until the new one is complete."""

    path: Path
    driver: str
    layer: str
    overwrite: bool

    @classmethod
    def of(cls, path: str | Path, layer: str | None = None, overwrite: bool = False) -> Self:
        path = Path(path)
        if (driver := DRIVERS.get(path.suffix.lower())) is None:
            raise UsageError(f"Cannot tell the format of {path}. Use {', '.join(DRIVERS)}.")
        if layer is not None and not layer.strip():
            raise UsageError("$layer needs a name.", "layer")
        stem = path.stem.encode(errors="replace").decode()  # a file's name need not be valid text
        return cls(path, driver, layer or stem, overwrite)

    @property
    def holds_layers(self) -> bool:
        return self.driver == "GPKG"

    def check(self, inputs: Iterable[str | Path] = ()) -> None:
        """Refuse, before any work is done, what could not or must not be written."""
        files = [split_layer(given)[0] for given in inputs]
        check_target(self.path, self.overwrite or self.holds_layers, files)
        with output_errors(self.path):
            if self.holds_layers:
                geopackage.check(self.path, self.layer, self.overwrite)
            elif self.driver == "ESRI Shapefile":
                shapefile.check(self.path.resolve(), self.overwrite, files)

    def check_crs(self, crs: CRS | None) -> None:
        """Refuse a CRS that the format cannot hold."""
        if self.driver == "GeoJSON" and crs is not None and crs.geodetic_crs is None:
            others = ", ".join(suffix for suffix in DRIVERS if DRIVERS[suffix] != self.driver)
            raise OutputError(
                f"GeoJSON is in longitude and latitude, and the local CRS {crs.name!r} has no "
                f"place on Earth. Write one of {others} instead."
            )

    def write(
        self,
        frame: geopandas.GeoDataFrame,
        companions: Mapping[str, pandas.DataFrame] | None = None,
        metadata: Mapping[str, str] | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        """Only a GeoPackage keeps `companions`, `metadata`, and `classes` with their style."""
        self.check_crs(frame.crs)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", _EXPECTED_WARNINGS)
                if self.holds_layers:
                    self._write_geopackage(frame, companions or {}, metadata or {}, classes)
                elif self.driver == "ESRI Shapefile":
                    shapefile.write(frame, self.path.resolve(), self.overwrite)
                else:
                    self._write_file(frame)
        except (DataSourceError, DataLayerError, sqlite3.Error, ProjError, UnicodeError) as error:
            raise OutputError(f"Cannot write {self.path}: {reason(error):.300}.") from error

    def _write_geopackage(
        self,
        frame: geopandas.GeoDataFrame,
        companions: Mapping[str, pandas.DataFrame],
        metadata: Mapping[str, str],
        classes: Sequence[str],
    ) -> None:
        layers = {self.layer: frame} | {f"{self.layer}_{k}": v for k, v in companions.items()}
        with draft_of(self.path) as draft:
            path = self.path.resolve()
            write_draft(draft, layers, metadata, classes, geopackage.version_for(path))
            geopackage.install(draft, path, self.overwrite)

    def _write_file(self, frame: geopandas.GeoDataFrame) -> None:
        options: dict[str, Any] = {}
        if self.driver == "GeoJSON":
            frame = in_degrees(frame)
            # RFC7946 also has GDAL cut shapes in two at the antimeridian.
            options = {"RFC7946": "YES", "COORDINATE_PRECISION": 8}
        elif self.driver == "FlatGeobuf" and frame.geometry.isna().any():
            options = {"SPATIAL_INDEX": "NO"}  # which has no place for a row without geometry
        with replacing(self.path, self.overwrite) as draft:
            if self.driver == "CSV":
                write_csv(_as_table(frame), draft)
            else:
                write_layer(frame, draft, self.layer, self.driver, layer_options=options)


def in_degrees(frame: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    """The frame for GeoJSON. Boxes in pixels lose their geometry, which would pass for degrees."""
    if on_earth(frame):
        return frame.set_geometry(_lon_lat(frame.geometry))
    return geopandas.GeoDataFrame(
        frame.drop(columns="geometry"), geometry=[None] * len(frame), crs=4326
    )


def _as_table(frame: geopandas.GeoDataFrame) -> pandas.DataFrame:
    """The frame with centres in place of geometry: `lon` and `lat`, or a local CRS's `x`, `y`."""
    table = pandas.DataFrame(frame.drop(columns="geometry"))
    if frame.crs is None:
        return table
    centres = geopandas.GeoSeries(centroids(frame.geometry), table.index, frame.crs)
    if not on_earth(frame):
        return table.assign(x=centres.x.round(4), y=centres.y.round(4))
    centres = _lon_lat(centres)
    return table.assign(lon=((centres.x + 180) % 360 - 180).round(8), lat=centres.y.round(8))


def _lon_lat(shapes: geopandas.GeoSeries) -> geopandas.GeoSeries:
    degrees = shapes.to_crs(4326)
    if (np.abs(degrees.bounds.to_numpy()) > (720, 90, 720, 90)).any():
        raise OutputError(
            f"The result's coordinates lie outside their CRS, {shapes.crs.name}, so they have no "
            "longitude and latitude. Correct the CRS of the input."
        )
    return degrees
