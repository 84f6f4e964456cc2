"""A GeoPackage's layers as SQLite tables. `main` is changed, and `draft` is copied from."""

import sqlite3
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from geodet.vector.style import STYLE_NAME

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


def layer_metadata(database: sqlite3.Connection, layer: str) -> dict[str, str]:
    """The metadata items that GDAL has stored for a layer."""
    if not has_table(database, "gpkg_metadata_reference"):
        return {}
    query = """SELECT metadata FROM main.gpkg_metadata JOIN main.gpkg_metadata_reference
        ON id = md_file_id WHERE table_name = ? COLLATE NOCASE"""
    items = {}
    for text in select(database, query, layer):
        with suppress(ElementTree.ParseError):  # other programs' metadata need not be XML
            for item in ElementTree.fromstring(text).iter("MDI"):
                items[item.get("key", "")] = item.text or ""
    return items


def layer_columns(database: sqlite3.Connection, layer: str) -> list[str]:
    """The layer's fields and its geometry column, without its key."""
    return select(database, "SELECT name FROM pragma_table_info(?, 'main') WHERE NOT pk", layer)


def drop_layer(database: sqlite3.Connection, layer: str) -> None:
    """Remove a layer with its index, its metadata and geodet's style for it."""
    named = "table_name = ? COLLATE NOCASE"
    if has_table(database, "gpkg_geometry_columns"):
        query = f"SELECT column_name FROM main.gpkg_geometry_columns WHERE {named}"
        for column in select(database, query, layer):
            database.execute(f"DROP TABLE IF EXISTS main.{_quoted(f'rtree_{layer}_{column}')}")
    if has_table(database, "gpkg_metadata_reference"):
        users = "SELECT md_file_id FROM main.gpkg_metadata_reference"
        database.execute(
            f"DELETE FROM main.gpkg_metadata WHERE id IN ({users} WHERE {named}) "
            f"AND id NOT IN ({users} WHERE table_name IS NOT ? COLLATE NOCASE)",
            [layer, layer],
        )
    for register, column in _REGISTERS.items():
        # A style that the user saved for the layer outlives its features.
        ours = f" AND styleName = '{STYLE_NAME}'" if register == "layer_styles" else ""
        if has_table(database, register):
            query = f"DELETE FROM main.{register} WHERE {column} = ? COLLATE NOCASE{ours}"
            database.execute(query, [layer])
    database.execute(f"DROP TABLE IF EXISTS main.{_quoted(layer)}")


def start_geopackage(database: sqlite3.Connection) -> None:
    """Make an empty database a GeoPackage of the draft's version, with no layers."""
    for pragma in ("application_id", "user_version"):
        (number,) = select(database, f"PRAGMA draft.{pragma}")
        database.execute(f"PRAGMA main.{pragma} = {number}")
    for table in ("gpkg_spatial_ref_sys", "gpkg_contents", "gpkg_ogr_contents"):
        _create(database, table, "table")
    database.execute(
        "INSERT INTO main.gpkg_spatial_ref_sys SELECT * FROM draft.gpkg_spatial_ref_sys"
    )


def _create_registers(database: sqlite3.Connection) -> None:
    """Add the descriptive tables that the draft uses and this GeoPackage lacks."""
    for table in ("gpkg_extensions", "gpkg_metadata", *_REGISTERS):
        if has_table(database, table, "draft") and not has_table(database, table):
            _create(database, table, "table")
            _create(database, table, "trigger")
            for register in ("gpkg_contents", "gpkg_extensions", "gpkg_ogr_contents"):
                _copy_rows(database, register, "table_name", table)


def copy_layer(database: sqlite3.Connection, layer: str) -> None:
    """Add one of the draft's layers, with its index, CRS, metadata and style."""
    _create_registers(database)
    for table in (layer, f"rtree_{layer}_geom"):
        if has_table(database, table, "draft"):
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
    return has_table(database, "layer_styles") and bool(select(database, query, layer))


def _copy_crs(database: sqlite3.Connection, layer: str) -> int | None:
    """The id of the layer's CRS in the target. GDAL numbers custom ones afresh in every file."""
    query = "SELECT srs_id FROM draft.gpkg_geometry_columns WHERE table_name = ?"
    if not (ids := select(database, query, layer)):
        return None
    own: int = ids[0]
    same = """SELECT m.srs_id FROM main.gpkg_spatial_ref_sys m, draft.gpkg_spatial_ref_sys d
        WHERE d.srs_id = ? AND (m.definition = d.definition AND m.srs_name = d.srs_name
            OR d.organization != 'NONE' AND upper(m.organization) = upper(d.organization)
            AND m.organization_coordsys_id = d.organization_coordsys_id)
        ORDER BY m.srs_id != d.srs_id"""
    taken = select(database, "SELECT srs_id FROM main.gpkg_spatial_ref_sys")
    known = select(database, same, own)
    srs_id: int = known[0] if known else max(*taken, 99_999) + 1 if own in taken else own
    if not known:
        _copy_rows(database, "gpkg_spatial_ref_sys", "srs_id", own, srs_id=srs_id)
    if srs_id != own:  # each geometry repeats the id, in bytes 4 to 8
        code = srs_id.to_bytes(4, "little", signed=True)
        database.create_function("renumber", 1, lambda g: g and g[:4] + code + g[8:])
        database.execute(f"UPDATE main.{_quoted(layer)} SET geom = renumber(geom)")
    return srs_id


def _copy_metadata(database: sqlite3.Connection, layer: str) -> None:
    if has_table(database, "gpkg_metadata_reference", "draft"):
        query = "SELECT md_file_id FROM draft.gpkg_metadata_reference WHERE table_name = ?"
        for old in select(database, query, layer):
            _copy_rows(database, "gpkg_metadata", "id", old)
            (new,) = select(database, "SELECT last_insert_rowid()")
            _copy_rows(database, "gpkg_metadata_reference", "md_file_id", old, md_file_id=new)


def _copy_rows(
    database: sqlite3.Connection, table: str, column: str, value: object, **changes: object
) -> None:
    """Copy the rows where `column` is `value`, by the columns that both tables have but `id`."""
    query = "SELECT name FROM pragma_table_info(?, ?) WHERE name != 'id'"
    mine, theirs = (select(database, query, table, schema) for schema in ("draft", "main"))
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
    for statement in select(database, query, table, kind):
        database.execute(statement)


def has_table(database: sqlite3.Connection, table: str, schema: str = "main") -> bool:
    query = f"SELECT 1 FROM {schema}.sqlite_master WHERE name = ? COLLATE NOCASE"
    return bool(select(database, query, table))


def select(database: sqlite3.Connection, query: str, *values: object) -> list[Any]:
    """The first column of a query's rows."""
    return [row[0] for row in database.execute(query, values)]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
