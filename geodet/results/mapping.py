"""From boxes in pixels to rows of a layer."""

from collections.abc import Sequence
from itertools import groupby

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError

from geodet.arrays import Floats
from geodet.boxes import Detections, corner_points
from geodet.detection.findings import Findings
from geodet.errors import InputError
from geodet.imagery.placement import ground_lengths

PIXEL_COLUMNS = ["col_min", "row_min", "col_max", "row_max"]


def pixel_table(findings: Sequence[Findings], names: Sequence[str]) -> pandas.DataFrame:
    """The fields that every detection has."""
    found = Detections.concatenate(each.detections for each in findings)
    counts = [len(each.detections) for each in findings]
    sources = np.repeat(np.array([each.input.name for each in findings], object), counts)
    return pandas.DataFrame(
        {
            "class": pandas.Series(np.array(names, object)[found.classes], dtype=str),
            # Rounded down, so that filtering a result by confidence equals running at it.
            "confidence": np.floor(found.scores * 1e4) / 1e4,
            "source": pandas.Series(sources, dtype=str),
            **dict(zip(PIXEL_COLUMNS, found.boxes.round(2).T, strict=True)),
        }
    )


def pixel_features(findings: Sequence[Findings], names: Sequence[str]) -> geopandas.GeoDataFrame:
    """Boxes with no CRS and y negative, which is how QGIS draws a plain image."""
    table = pixel_table(findings, names)
    corners = corner_points(table[PIXEL_COLUMNS].to_numpy()) * (1, -1)
    return geopandas.GeoDataFrame(table, geometry=shapely.polygons(corners))


def map_features(
    findings: Sequence[Findings], names: Sequence[str], crs: CRS
) -> geopandas.GeoDataFrame:
    """The detections of georeferenced rasters, in order, in one CRS."""
    frames = []
    for own_crs, group in groupby(findings, lambda each: each.placement and each.placement.crs):
        alike = list(group)
        corners = np.concatenate([ground_corners(each, each.detections.boxes) for each in alike])
        frame = on_map(pixel_table(alike, names), corners, own_crs)
        frames.append(to_crs(frame, crs, alike[0].input.name))
    return frames[0] if len(frames) == 1 else pandas.concat(frames, ignore_index=True)


def stacked(*tables: pandas.DataFrame) -> pandas.DataFrame:
    """Tables end to end. Whole numbers stay whole in a field that only some of them have."""
    nullable = (t.astype(dict.fromkeys(t.select_dtypes("integer"), "Int64")) for t in tables)
    return pandas.concat(nullable, ignore_index=True)


def ground_corners(findings: Findings, boxes: Floats) -> Floats:
    assert findings.placement is not None
    if not len(boxes):
        return np.empty((0, 4, 2))
    return findings.placement.to_ground(corner_points(boxes).reshape(-1, 2)).reshape(-1, 4, 2)


def on_map(table: pandas.DataFrame, corners: Floats, crs: CRS) -> geopandas.GeoDataFrame:
    """Add geometry and ground size, from corners in the order of `corner_points`."""
    width, height = (ground_lengths(crs, corners[:, 0], corners[:, end]) for end in (3, 1))
    return geopandas.GeoDataFrame(
        table.assign(width_m=width.round(2), height_m=height.round(2)),
        geometry=shapely.orient_polygons(shapely.polygons(corners)),
        crs=crs,
    )


def to_crs(frame: geopandas.GeoDataFrame, crs: CRS, name: str) -> geopandas.GeoDataFrame:
    if frame.crs == crs:
        return frame
    try:
        return frame.to_crs(crs)
    except ProjError as error:
        raise InputError(f"Cannot convert {name} from {frame.crs.name} to {crs.name}.") from error
