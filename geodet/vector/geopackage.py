"""Putting layers into a GeoPackage that may hold the user's own, and may be open in QGIS.

GDAL only ever writes a fresh draft: given a file that it cannot open, it would replace the whole.
Nor is a draft renamed over a database, whose write-ahead log would then corrupt it. The draft's
tables are copied across in one SQLite transaction, which either happens or does not.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from geodet.errors import OutputError, UsageError, reason
from geodet.files import publish
from geodet.vector.style import STYLE_NAME

_LOCK_WAIT_S = 3
_RESERVED = ("gpkg", "sqlite_", "rtree_", "layer_styles")
_MARK = "geodet_version"
# Tables that describe layers, with the column that names the layer. Dependants come first.
_REGISTERS = {
    "layer_styles": "f_table_name",
    "gpkg_metadata_reference": "table_name",
    "gpkg_data_columns": "table_name",
    "gpkg_extensions": "table_name",
    "gpkg_ogr_contents": "table_name",
    "gpkg_geometry_columns": "table_name",
    "gpkg_contents": "table_name",
}


def check(path: Path, layer: str, overwrite: bool) -> None:
    if layer.lower().startswith(_RESERVED):
        raise UsageError(
            f"A GeoPackage reserves the layer name {layer!r}. Pass another as $layer.", "layer"
        )
    if _holds_data(path):
        with _transaction(path) as database:
            _check_free(database, path, layer, overwrite)


def version_for(path: Path) -> str:
    """The version to draft in: the target's own, as its index triggers differ between versions."""
    if not _holds_data(path):
        return "1.2"  # what the GDAL of older QGIS reads unwarned
    with _transaction(path) as database:
        (number,) = _column(database, "PRAGMA user_version")
    return "1.4" if number >= 10400 else "1.3" if number >= 10300 else "1.2"


def install(draft: Path, path: Path, stale: Iterable[str], overwrite: bool) -> None:
    """Make the draft's layers those of `path`. Layers named in `stale` go too, if geodet's own."""
    if not _holds_data(path):
        for leftover in ("-wal", "-shm", "-journal"):  # of a database that was deleted while open
            Path(f"{path}{leftover}").unlink(missing_ok=True)
        publish(draft, path)
        return
    with _transaction(path, draft) as database:
        query = "SELECT table_name FROM draft.gpkg_contents WHERE table_name != 'layer_styles'"
        layers = _column(database, f"{query} ORDER BY rowid")
        _check_free(database, path, layers[0], overwrite)
        for name in [layers[0], *(name for name in stale if _is_ours(database, name))]:
            _drop(database, name)
        for name in layers[1:]:
            if _exists(database, name):
                raise OutputError(
                    f"{path} has a layer {name!r} of its own. Pass another $layer.", "layer"
                )
        _create_registers(database)
        for name in layers:
            _copy(database, name)


def _holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def _transaction(path: Path, draft: Path | None = None) -> Iterator[sqlite3.Connection]:
    try:
        connection = sqlite3.connect(path.absolute(), _LOCK_WAIT_S, isolation_level=None, uri=True)
        with closing(connection) as database:
            # Pages that spill into the file before the commit leave a hot journal if the process
            # is killed, and then no read-only program can open the file.
            database.execute("PRAGMA cache_spill = OFF")
            if draft is not None:  # read-only, or the commit would have to span both files
                database.execute("ATTACH ? AS draft", [f"file:{quote(os.fsencode(draft))}?mode=ro"])
            database.execute("BEGIN IMMEDIATE")
            if not _exists(database, "gpkg_contents"):
                raise OutputError(f"{path} exists and is not a GeoPackage. Write to another file.")
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        busy = "locked" in str(error)
        cause = "another program has it locked. Save and close it there" if busy else reason(error)
        raise OutputError(f"Cannot write to {path}, which is unchanged: {cause}.") from error


def _check_free(database: sqlite3.Connection, path: Path, layer: str, overwrite: bool) -> None:
    if not _exists(database, layer):
        return
    query = "SELECT data_type FROM main.gpkg_contents WHERE table_name = ? COLLATE NOCASE"
    if _column(database, query, layer) not in (["features"], ["attributes"]):
        raise OutputError(
            f"{layer!r} in {path} is not a vector layer. Pass another $layer.", "layer"
        )
    if not overwrite:
        raise OutputError(
            f"{path} already exists with a layer {layer!r}. "
            "Pass $overwrite to replace that layer, or another $layer.",
            "overwrite",
            "layer",
        )


def _is_ours(database: sqlite3.Connection, layer: str) -> bool:
    query = """SELECT metadata FROM main.gpkg_metadata JOIN main.gpkg_metadata_reference
        ON id = md_file_id WHERE table_name = ? COLLATE NOCASE"""
    has_metadata = _exists(database, "gpkg_metadata_reference")
    return has_metadata and any(_MARK in text for text in _column(database, query, layer))


def _drop(database: sqlite3.Connection, layer: str) -> None:
    named = "table_name = ? COLLATE NOCASE"
    if _exists(database, "gpkg_geometry_columns"):
        query = f"SELECT column_name FROM main.gpkg_geometry_columns WHERE {named}"
        for column in _column(database, query, layer):
            database.execute(f"DROP TABLE IF EXISTS main.{_quoted(f'rtree_{layer}_{column}')}")
    if _exists(database, "gpkg_metadata_reference"):
        users = "SELECT md_file_id FROM main.gpkg_metadata_reference"
        database.execute(
            f"DELETE FROM main.gpkg_metadata WHERE id IN ({users} WHERE {named}) "
            f"AND id NOT IN ({users} WHERE table_name IS NOT ? COLLATE NOCASE)",
            [layer, layer],
        )
    for register, column in _REGISTERS.items():
        # A style that the user saved for the layer outlives its features.
        ours = f" AND styleName = '{STYLE_NAME}'" if register == "layer_styles" else ""
        if _exists(database, register):
            query = f"DELETE FROM main.{register} WHERE {column} = ? COLLATE NOCASE{ours}"
            database.execute(query, [layer])
    database.execute(f"DROP TABLE IF EXISTS main.{_quoted(layer)}")


def _create_registers(database: sqlite3.Connection) -> None:
    """Add the descriptive tables that the draft uses and this GeoPackage lacks."""
    for table in ("gpkg_extensions", "gpkg_metadata", *_REGISTERS):
        if _exists(database, table, "draft") and not _exists(database, table):
            _create(database, table, "table")
            _create(database, table, "trigger")
            for register in ("gpkg_contents", "gpkg_extensions", "gpkg_ogr_contents"):
                _copy_rows(database, register, "table_name", table)


def _copy(database: sqlite3.Connection, layer: str) -> None:
    for table in (layer, f"rtree_{layer}_geom"):
        if _exists(database, table, "draft"):
            _create(database, table, "table")
            database.execute(
                f"INSERT INTO main.{_quoted(table)} SELECT * FROM draft.{_quoted(table)}"
            )
    srs_id = _copy_crs(database, layer)
    _create(database, layer, "trigger")  # after the rows: they call functions that only GDAL has

    for register, column in reversed(_REGISTERS.items()):
        if register == "gpkg_metadata_reference":
            _copy_metadata(database, layer)
        elif register == "layer_styles" and _has_style(database, layer):
            continue
        else:
            _copy_rows(database, register, column, layer, srs_id=srs_id)


def _has_style(database: sqlite3.Connection, layer: str) -> bool:
    query = "SELECT 1 FROM main.layer_styles WHERE f_table_name = ? AND useAsDefault"
    return _exists(database, "layer_styles") and bool(_column(database, query, layer))


def _copy_crs(database: sqlite3.Connection, layer: str) -> int | None:
    """The id of the layer's CRS in the target. GDAL numbers custom ones afresh in every file."""
    query = "SELECT srs_id FROM draft.gpkg_geometry_columns WHERE table_name = ?"
    if not (ids := _column(database, query, layer)):
        return None
    own: int = ids[0]
    same = """SELECT m.srs_id FROM main.gpkg_spatial_ref_sys m, draft.gpkg_spatial_ref_sys d
        WHERE d.srs_id = ? AND (m.definition = d.definition AND m.srs_name = d.srs_name
            OR d.organization != 'NONE' AND upper(m.organization) = upper(d.organization)
            AND m.organization_coordsys_id = d.organization_coordsys_id)
        ORDER BY m.srs_id != d.srs_id"""
    taken = _column(database, "SELECT srs_id FROM main.gpkg_spatial_ref_sys")
    known = _column(database, same, own)
    srs_id: int = known[0] if known else max(*taken, 99_999) + 1 if own in taken else own
    if not known:
        _copy_rows(database, "gpkg_spatial_ref_sys", "srs_id", own, srs_id=srs_id)
    if srs_id != own:  # each geometry repeats the id, in bytes 4 to 8
        code = srs_id.to_bytes(4, "little", signed=True)
        database.create_function("renumber", 1, lambda g: g and g[:4] + code + g[8:])
        database.execute(f"UPDATE main.{_quoted(layer)} SET geom = renumber(geom)")
    return srs_id


def _copy_metadata(database: sqlite3.Connection, layer: str) -> None:
    if _exists(database, "gpkg_metadata_reference", "draft"):
        query = "SELECT md_file_id FROM draft.gpkg_metadata_reference WHERE table_name = ?"
        for old in _column(database, query, layer):
            _copy_rows(database, "gpkg_metadata", "id", old)
            (new,) = _column(database, "SELECT last_insert_rowid()")
            _copy_rows(database, "gpkg_metadata_reference", "md_file_id", old, md_file_id=new)


def _copy_rows(
    database: sqlite3.Connection, table: str, column: str, value: object, **changes: object
) -> None:
    """Copy the rows where `column` is `value`, by the columns that both tables have but `id`."""
    query = "SELECT name FROM pragma_table_info(?, ?) WHERE name != 'id'"
    mine, theirs = (_column(database, query, table, schema) for schema in ("draft", "main"))
    if shared := [name for name in mine if name in theirs]:
        values = ", ".join(f":{name}" if name in changes else name for name in shared)
        # The WKT2 extension adds a column that must be filled.
        extra = "definition_12_063" in set(theirs) - set(mine)
        database.execute(
            f"INSERT INTO main.{table} ({', '.join(shared + ['definition_12_063'] * extra)}) "
            f"SELECT {values}{extra * ', :undefined'} FROM draft.{table} WHERE {column} = :value",
            {**changes, "value": value, "undefined": "undefined"},
        )


def _create(database: sqlite3.Connection, table: str, kind: str) -> None:
    query = "SELECT sql FROM draft.sqlite_master WHERE tbl_name = ? AND type = ?"
    for statement in _column(database, query, table, kind):
        database.execute(statement)


def _exists(database: sqlite3.Connection, table: str, schema: str = "main") -> bool:
    query = f"SELECT 1 FROM {schema}.sqlite_master WHERE name = ? COLLATE NOCASE"
    return bool(_column(database, query, table))


def _column(database: sqlite3.Connection, query: str, *values: object) -> list[Any]:
    return [row[0] for row in database.execute(query, values)]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
