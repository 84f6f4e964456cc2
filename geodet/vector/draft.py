"""A fresh GeoPackage of styled layers, for `geopackage.install` to put in place."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import pandas

from geodet.vector import geopackage
from geodet.vector.companions import COMPANION_KEY
from geodet.vector.gdal_files import write_layer
from geodet.vector.style import STYLE_NAME, class_style, plain_style

# The table as QGIS itself makes it, so that QGIS can save further styles there.
_STYLES_TABLE = """
CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
    styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT(30), ui TEXT(30),
    update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))
);
INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
VALUES ('layer_styles', 'attributes', 'layer_styles', 0);
"""
# QGIS finds a default style only where the schema is '', not NULL.
_STYLE_ROW = """
INSERT INTO layer_styles (
    f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML,
    styleSLD, useAsDefault, description, owner
)
SELECT '', '', table_name, column_name, :name, :qml, '', 1, '', '' FROM gpkg_geometry_columns
WHERE table_name = :layer AND geometry_type_name LIKE '%POLYGON'
"""


def write_draft(
    draft: Path,
    layers: Mapping[str, pandas.DataFrame],
    metadata: Mapping[str, str],
    classes: Sequence[str],
    version: str,
) -> None:
    """Write a main layer, which comes first in `layers`, and its companions.

    With `classes`, each layer of polygons gets a default style for QGIS.
    """
    main, *companions = layers
    _write_layer(draft, main, layers[main], metadata, version)
    for name in companions:
        single = draft.with_suffix(".companion")
        _write_layer(single, name, layers[name], {COMPANION_KEY: main}, version)
        geopackage.append(single, draft, name)
    if classes:
        _add_styles(draft, layers, classes)


def _write_layer(
    path: Path, name: str, frame: pandas.DataFrame, metadata: Mapping[str, str], version: str
) -> None:
    # Users' own tables may have a field called fid, which is not to become the key.
    key = "geodet_fid" if "fid" in frame.columns.str.lower() else "fid"
    write_layer(
        frame,
        path,
        name,
        "GPKG",
        layer_metadata=dict(metadata) or None,
        dataset_options={"VERSION": version},
        layer_options={"FID": key},
    )


def _add_styles(
    draft: Path, layers: Mapping[str, pandas.DataFrame], classes: Sequence[str]
) -> None:
    with closing(sqlite3.connect(draft, isolation_level=None)) as database:
        # A draft that fails is thrown away, and one that succeeds is synced as it is published.
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
        database.executescript(_STYLES_TABLE)
        for layer, frame in layers.items():
            qml = class_style(classes) if "class" in frame else plain_style()
            database.execute(_STYLE_ROW, {"name": STYLE_NAME, "qml": qml, "layer": layer})
