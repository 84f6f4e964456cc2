"""Putting layers into a GeoPackage that may hold the user's own, and may be open in QGIS.

GDAL only ever writes a fresh draft: given a file that it cannot open, it would replace the whole.
Nor is a draft renamed over a database, whose write-ahead log would then corrupt it. The draft's
tables are copied across in one SQLite transaction, which either happens or does not.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from geodet.errors import OutputError, UsageError, reason
from geodet.files import link_new
from geodet.vector.companions import companion_names, is_companion
from geodet.vector.geopackage_sql import (
    copy_layer,
    drop_layer,
    has_table,
    layer_columns,
    layer_metadata,
    select,
    start_geopackage,
)

# How long to wait for another program's lock. A finished result is worth the longer wait.
_CHECK_WAIT_S = 5
_WRITE_WAIT_S = 60
_RESERVED = ("gpkg", "sqlite_", "rtree_", "layer_styles")


def check(path: Path, layer: str, overwrite: bool) -> None:
    """Raise, before any work is done, if the layer could not or must not be written."""
    if layer.lower().startswith(_RESERVED):
        raise UsageError(
            f"A GeoPackage reserves the layer name {layer!r}. Pass another as $layer.", "layer"
        )
    if _holds_data(path):
        with _transaction(path, _CHECK_WAIT_S) as database:
            _layers_to_replace(database, path, layer, overwrite)


def version_for(path: Path) -> str:
    """The version to draft in: the target's own, as its index triggers differ between versions."""
    if not _holds_data(path):
        return "1.2"  # what the GDAL of older QGIS reads unwarned
    with _transaction(path, _WRITE_WAIT_S) as database:
        (number,) = select(database, "PRAGMA user_version")
    return "1.4" if number >= 10400 else "1.3" if number >= 10300 else "1.2"


def install(draft: Path, path: Path, overwrite: bool) -> None:
    """Put the draft's layers into `path`, in place of its first layer and that one's companions."""
    # A log left by a database that was deleted while open would be replayed into the draft.
    # SQLite discards it when it creates the file itself, under its own lock.
    has_log = any(Path(f"{path}{suffix}").exists() for suffix in ("-wal", "-journal"))
    if not has_log and not path.exists() and link_new(draft, path):
        return
    with _transaction(path, _WRITE_WAIT_S, draft) as database:
        if not has_table(database, "gpkg_contents"):
            start_geopackage(database)
        query = "SELECT table_name FROM draft.gpkg_contents WHERE table_name != 'layer_styles'"
        layers = select(database, f"{query} ORDER BY rowid")
        for name in _layers_to_replace(database, path, layers[0], overwrite):
            drop_layer(database, name)
        for name in layers:
            if has_table(database, name):
                raise OutputError(
                    f"{path} has a layer {name!r} of its own. Pass another $layer.", "layer"
                )
            drop_layer(database, name)  # rows that still describe a layer long deleted
            copy_layer(database, name)


def append(source: Path, path: Path, layer: str) -> None:
    """Copy a layer from one GeoPackage into another that lacks it."""
    with _transaction(path, _WRITE_WAIT_S, source) as database:
        copy_layer(database, layer)


def _holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def _transaction(
    path: Path, wait_s: float, draft: Path | None = None
) -> Iterator[sqlite3.Connection]:
    """A write transaction on a GeoPackage or an empty file, with `draft` attached."""
    try:
        connection = sqlite3.connect(path.absolute(), wait_s, isolation_level=None, uri=True)
        with closing(connection) as database:
            _discard_stale_log(database)
            # Pages that spill into the file before the commit leave a hot journal if the process
            # is killed, and then no read-only program can open the file.
            database.execute("PRAGMA cache_spill = OFF")
            if draft is not None:  # read-only, or the commit would have to span both files
                database.execute("ATTACH ? AS draft", [f"file:{quote(os.fsencode(draft))}?mode=ro"])
            database.execute("BEGIN IMMEDIATE")
            tables = select(database, "SELECT name FROM main.sqlite_master")
            if tables and "gpkg_contents" not in tables:
                raise OutputError(f"{path} exists and is not a GeoPackage. Write to another file.")
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        busy = "locked" in str(error)
        cause = "another program has it locked. Save and close it there" if busy else reason(error)
        raise OutputError(f"Cannot write to {path}, which is unchanged: {cause}.") from error


def _discard_stale_log(database: sqlite3.Connection) -> None:
    """A first read deletes the log beside an empty file, and fails if another run just has."""
    try:
        select(database, "PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_IOERR_DELETE_NOENT":
            raise


def _layers_to_replace(
    database: sqlite3.Connection, path: Path, layer: str, overwrite: bool
) -> list[str]:
    """The layer, if it exists, and those written as its companions. Raises unless `overwrite`."""
    names = [
        name
        for name in companion_names(layer)
        if is_companion(name, layer, layer_metadata(database, name), layer_columns(database, name))
    ]
    if has_table(database, layer):
        query = "SELECT data_type FROM main.gpkg_contents WHERE table_name = ? COLLATE NOCASE"
        if select(database, query, layer) not in (["features"], ["attributes"]):
            raise OutputError(
                f"{layer!r} in {path} is not a vector layer. Pass another $layer.", "layer"
            )
        names.insert(0, layer)
    if names and not overwrite:
        raise OutputError(
            f"{path} already exists with a layer {names[0]!r}. "
            "Pass $overwrite to replace that layer, or another $layer.",
            "overwrite",
            "layer",
        )
    return names
