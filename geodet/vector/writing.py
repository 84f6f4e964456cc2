"""One writer for every output format."""

import sqlite3
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import geopandas
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError

from geodet.errors import OutputError, UsageError, reason
from geodet.files import check_target, draft_of, publish
from geodet.vector import geopackage
from geodet.vector.draft import geometry_type, write_draft
from geodet.vector.reading import COMPANIONS, FORMULA_START, on_earth, split_layer

DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".shp": "ESRI Shapefile",
    ".csv": "CSV",
}
_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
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
        return cls(path, driver, layer or path.stem, overwrite)

    @property
    def holds_layers(self) -> bool:
        return self.driver == "GPKG"

    def check(self, inputs: Iterable[str | Path] = ()) -> None:
        """Refuse, before any work is done, what could not or must not be written."""
        files = [split_layer(given)[0] for given in inputs]
        check_target(self.path, self.overwrite or self.holds_layers, files)
        if self.holds_layers:
            geopackage.check(self.path, self.layer, self.overwrite)

    def write(
        self,
        frame: geopandas.GeoDataFrame,
        companions: Mapping[str, pandas.DataFrame] | None = None,
        metadata: Mapping[str, str] | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        """Only a GeoPackage keeps `companions`, `metadata`, and `classes` with their style."""
        path = self.path.resolve()
        try:
            with draft_of(path) as draft, warnings.catch_warnings():
                warnings.filterwarnings("ignore", _EXPECTED_WARNINGS)
                if not self.holds_layers:
                    self._write_single(frame, draft)
                    self._publish_single(draft, path)
                    return
                layers = {f"{self.layer}_{k}": table for k, table in (companions or {}).items()}
                version = geopackage.version_for(path)
                write_draft(draft, {self.layer: frame, **layers}, metadata or {}, classes, version)
                stale = [f"{self.layer}_{suffix}" for suffix in COMPANIONS]
                geopackage.install(draft, path, stale, self.overwrite)
        except (DataSourceError, DataLayerError, sqlite3.Error, ProjError) as error:
            raise OutputError(f"Cannot write {self.path}: {reason(error):.300}.") from error

    def _write_single(self, frame: geopandas.GeoDataFrame, draft: Path) -> None:
        if self.driver == "CSV":
            write_csv(_as_table(frame), draft)
            return
        options: dict[str, Any] = {}
        if self.driver == "GeoJSON":
            frame = in_degrees(frame)
            options = {"RFC7946": "YES", "COORDINATE_PRECISION": 8}
        elif self.driver == "FlatGeobuf" and frame.geometry.isna().any():
            options = {"SPATIAL_INDEX": "NO"}  # which has no place for a row without geometry
        pyogrio.write_dataframe(
            frame,
            draft,
            self.layer,
            self.driver,
            geometry_type=geometry_type(frame),
            layer_options=options,
        )
        # Some drivers only log a write that fails as they close the file, as on a full disk.
        written = pyogrio.read_info(_main_file(draft), force_feature_count=True)["features"]
        if written != len(frame):
            raise OutputError(f"Cannot write {self.path}: it came out short. Is the disk full?")

    def _publish_single(self, draft: Path, path: Path) -> None:
        if self.driver == "ESRI Shapefile":
            # Its parts cannot be swapped at once. With the .shp gone first and back last, a mix
            # of old and new never opens, and the old parts wait beside the draft until then.
            (old := draft.parent / "previous").mkdir()
            for part in filter(Path.exists, [path, *map(path.with_suffix, _SHAPEFILE_PARTS)]):
                part.replace(old / part.name)
            for part in filter(Path.exists, map(draft.with_suffix, _SHAPEFILE_PARTS[1:])):
                publish(part, path.with_suffix(part.suffix))
        publish(_main_file(draft), path)


def in_degrees(frame: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    """The frame for GeoJSON, where any geometry would be read as longitude and latitude."""
    if on_earth(frame):
        return frame.to_crs(4326)
    return geopandas.GeoDataFrame(
        frame.drop(columns="geometry"), geometry=[None] * len(frame), crs=4326
    )


def _main_file(draft: Path) -> Path:
    """GDAL writes a Shapefile's suffix in lower case, whatever it was asked for."""
    return draft if draft.exists() else draft.with_suffix(draft.suffix.lower())


def _as_table(frame: geopandas.GeoDataFrame) -> pandas.DataFrame:
    """The frame with centres in place of geometry."""
    table = pandas.DataFrame(frame.drop(columns="geometry"))
    if on_earth(frame):
        points = shapely.centroid(frame.geometry.to_numpy())
        centres = geopandas.GeoSeries(points, table.index, frame.crs).to_crs(4326)
        table["lon"], table["lat"] = centres.x.round(8), centres.y.round(8)
    return table


def write_csv(table: pandas.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.copy()
    text = table.select_dtypes(exclude=["number", "bool", "datetime"]).columns
    table[text] = table[text].replace(f"^{FORMULA_START}", "'", regex=True)
    table.columns = table.columns.str.replace(f"^{FORMULA_START}", "'", regex=True)
    table.to_csv(path, index=False)
