"""Handing files to pyogrio, which takes every path for a URI.

It reads `new!lots.geojson` as the member `lots.geojson` of an archive, and cuts a name at `;`.
So it is given only names that it leaves alone.
"""

import glob
import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas
import pyogrio

# What a URI parser splits at or drops, and bytes that are not UTF-8, which pyogrio cannot pass on.
_MISREAD = re.compile(r"[!;?\t\r\n\ud800-\udfff]")
# The further files of Shapefiles, CSV, SQLite, MapInfo and GML.
_PARTS = (
    *(".shp", ".shx", ".dbf", ".prj", ".cpg", ".csvt", "-wal"),
    *(".dat", ".map", ".id", ".ind", ".mid", ".xsd", ".gfs"),
)


def write_layer(
    frame: pandas.DataFrame, path: Path, layer: str, driver: str, **options: Any
) -> None:
    """Write a format that is a single file. `options` are those of `pyogrio.write_dataframe`.

    GDAL writes to memory, as some of its drivers say nothing when the disk fills up.
    """
    content = io.BytesIO()
    pyogrio.write_dataframe(
        frame, content, layer, driver, geometry_type=geometry_type(frame), **options
    )
    path.write_bytes(content.getbuffer())


def geometry_type(frame: pandas.DataFrame) -> str | None:
    """Polygon where there is no feature to tell by; otherwise None, for pyogrio to work out."""
    return "Polygon" if "geometry" in frame and frame.geometry.isna().all() else None


@contextmanager
def plainly_named(path: Path) -> Iterator[Path]:
    """A path that pyogrio reads as it is written: `path`, or a copy of it and of its sidecars."""
    path = path.absolute()  # or its start could pass for a URL's scheme or a driver's prefix
    if not _MISREAD.search(str(path)):
        yield path
        return
    with plain_folder() as folder:
        copy = folder / _MISREAD.sub("_", path.name)
        if path.is_dir():
            shutil.copytree(path, copy)
        else:
            shutil.copyfile(path, copy)
            for part in path.parent.glob(f"{glob.escape(path.stem)}.*"):
                if part != path and part.name.lower().endswith(_PARTS) and part.is_file():
                    shutil.copyfile(part, folder / _MISREAD.sub("_", part.name))
        yield copy


@contextmanager
def plain_folder() -> Iterator[Path]:
    """A temporary folder whose path pyogrio reads as it is written."""
    with tempfile.TemporaryDirectory(prefix="geodet-", ignore_cleanup_errors=True) as folder:
        if odd := _MISREAD.search(folder):
            raise OSError(f"the temporary folder has {odd[0]!r} in its path. Set TMPDIR to another")
        yield Path(folder)
