"""The names of a result's fields. docs/detect.md and docs/photos.md say what they mean."""

import pandas

PIXEL_COLUMNS = ["col_min", "row_min", "col_max", "row_max"]
SIZE_COLUMNS = ["width_m", "height_m", "length_m", "breadth_m", "area_m2", "angle_deg"]
"""Only boxes on the map have these. Results of geodet 0.1 have the first two."""


def has_pixel_boxes(table: pandas.DataFrame) -> bool:
    """Whether a table came from geodet, and so says which image each row was found in."""
    return {"source", *PIXEL_COLUMNS} <= set(table)


def is_measured(table: pandas.DataFrame) -> bool:
    """Whether a result's boxes were put on the map, whatever has become of its CRS since."""
    return SIZE_COLUMNS[0] in table


def stacked(*tables: pandas.DataFrame) -> pandas.DataFrame:
    """Tables end to end. Whole numbers stay whole in a field that only some of them have."""
    if len(tables) == 1:
        return tables[0]
    nullable = (t.astype(dict.fromkeys(t.select_dtypes("integer"), "Int64")) for t in tables)
    return geometry_last(pandas.concat(nullable, ignore_index=True))


def geometry_last(table: pandas.DataFrame) -> pandas.DataFrame:
    return table[sorted(table, key=lambda column: column == "geometry")]
