"""Writing a Shapefile, which is several files, and whose `.prj` a neighbour may own."""

import os
import shutil
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import geopandas
import pyogrio
import rasterio
from pyogrio.errors import DataLayerError, DataSourceError

from geodet.errors import OutputError, reason
from geodet.files import check_target, draft_of, hidden_folder, publish, same_file
from geodet.vector.gdal_files import geometry_type, plain_folder

# The order in which old parts leave; new ones arrive in reverse. A mix of old and new thus has no
# .shp, and never opens, but has a .shx, which shows that the rest are a Shapefile's.
_PARTS = (".shp", ".dbf", ".prj", ".cpg", ".qpj", ".qix", ".sbn", ".sbx", ".shx")
_RASTERS = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".webp", ".bmp", ".img", ".vrt")
# Formats that have no place for a CRS but a .prj.
_NEED_PRJ = (".asc", ".bil", ".bip", ".bsq", ".flt")
_MAY_USE_PRJ = (".csv", ".tsv", ".dxf")


def check(path: Path, overwrite: bool, inputs: Sequence[Path] = ()) -> None:
    """Raise `OutputError` if writing `path` would change a file that is not its own part."""
    owners = _rasters_that_read_prj(path)
    if _beside(path, [".prj"]):
        tables = _beside(path, _MAY_USE_PRJ)
        owners += [table for table in tables if any(same_file(table, each) for each in inputs)]
    if owners:
        raise OutputError(
            f"Writing {path} would change {path.stem}.prj, which gives {owners[0].name} its CRS. "
            "Choose another name for the result."
        )
    is_shapefile = bool(_beside(path, [".shp", ".shx"]))
    for part in _beside(path, _PARTS):
        if not is_shapefile or (part.suffix.lower() == ".shp" and not same_file(part, path)):
            raise OutputError(
                f"Writing {path} would replace {part.name}, which is not a part of it. "
                "Choose another name for the result."
            )
        if any(same_file(part, each) for each in inputs):
            raise OutputError(f"{part} is also an input. Write to another file.")
        check_target(part, overwrite)


def write(frame: geopandas.GeoDataFrame, path: Path, overwrite: bool) -> None:
    """Replace all the parts of `path`, or none."""
    with draft_of(path) as draft, plain_folder() as folder:
        plain = folder / "layer.shp"
        pyogrio.write_dataframe(frame, plain, geometry_type=geometry_type(frame))
        if not _is_whole(plain, frame):
            raise OutputError(f"Cannot write {path}: it came out short. Is the disk full?")
        drafts = {}
        for part in reversed(_beside(plain, _PARTS)):
            place = path if part == plain else path.with_suffix(part.suffix)
            drafts[place] = shutil.copyfile(part, draft.with_name(place.name))
        check(path, overwrite)  # again, for files that have appeared during the run
        _swap(drafts, path, overwrite)


def _is_whole(path: Path, frame: geopandas.GeoDataFrame) -> bool:
    """GDAL only logs some failed writes, so the parts are read back."""
    try:
        saved, encoding = pyogrio.read_dataframe(path), pyogrio.read_info(path)["encoding"]
    except (DataSourceError, DataLayerError):
        return False
    shapes = frame.geometry.count() - frame.geometry.is_empty.sum()
    expected = (frame.shape, shapes, frame.crs is None, "UTF-8")
    return (saved.shape, saved.geometry.count(), saved.crs is None, encoding) == expected


def _swap(drafts: dict[Path, Path], path: Path, overwrite: bool) -> None:
    """Move the old parts aside and each draft to its place. After a failure, undo that."""
    aside = hidden_folder(path.parent, "previous")
    moved: list[Path] = []
    placed: list[Path] = []
    try:
        for part in _beside(path, _PARTS) if overwrite else ():
            moved.append(part)
            part.replace(aside / part.name)
        for part, draft in drafts.items():
            publish(draft, part, overwrite=False)
            placed.append(part)
    except BaseException as error:
        _roll_back(placed, moved, aside)
        if isinstance(error, PermissionError):
            raise OutputError(
                f"Cannot replace {part}: {reason(error)}. If a program has it open, close it."
            ) from error
        raise
    shutil.rmtree(aside, ignore_errors=True)


def _roll_back(placed: list[Path], moved: list[Path], aside: Path) -> None:
    try:
        for part in reversed(placed):
            part.unlink()
        for part in reversed(moved):
            if os.path.lexists(aside / part.name):  # the last may not have left
                (aside / part.name).replace(part)
    except OSError as error:
        raise OutputError(
            f"Cannot write {part}: {reason(error)}. The old Shapefile's parts are in {aside}."
        ) from error
    aside.rmdir()


def _rasters_that_read_prj(path: Path) -> list[Path]:
    """Rasters with the stem of `path` that have map coordinates, but no CRS inside them."""
    found = _beside(path, _NEED_PRJ)
    for raster in filter(Path.is_file, _beside(path, _RASTERS)):
        with (
            suppress(rasterio.RasterioIOError),
            warnings.catch_warnings(action="ignore"),
            rasterio.open(raster) as dataset,
        ):
            gcps, gcp_crs = dataset.gcps
            if not (dataset.crs or gcp_crs) and (gcps or not dataset.transform.is_identity):
                found.append(raster)
    return found


def _beside(path: Path, suffixes: Sequence[str]) -> list[Path]:
    """The files with the stem of `path` and one of `suffixes`, in that order, in either case."""
    found: list[Path] = []
    for suffix in suffixes:
        for each in map(path.with_suffix, (suffix, suffix.upper(), suffix.title())):
            if each.exists() and not (found and each.samefile(found[-1])):
                found.append(each)
    return found
