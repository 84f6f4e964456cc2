"""Counting once the objects that two rasters share, on their overlap or across their seam."""

from collections.abc import Sequence
from dataclasses import replace

import geopandas
import numpy as np
import shapely
from pyproj import CRS

from geodet.arrays import Bools, Floats, Ints
from geodet.boxes import Detections
from geodet.boxes.grouping import Groups, cut_sides, edge_margins
from geodet.detection.findings import Findings
from geodet.results.mapping import map_features, to_crs

_MOSTLY_INSIDE = 0.7


def raster_features(
    findings: Sequence[Findings], names: Sequence[str], crs: CRS, nms_iou: float
) -> geopandas.GeoDataFrame:
    """Like `map_features`, with each object once. One that every raster cuts is pieced together."""
    frame = map_features(findings, names, crs)
    if len(findings) == 1 or frame.empty:
        return frame
    found = Detections.concatenate(each.detections for each in findings)
    rasters = np.repeat(np.arange(len(findings)), [len(each.detections) for each in findings])
    cut = np.concatenate([cut_sides(each.detections.boxes, each.size) for each in findings])
    shapes, is_cut = frame.geometry.to_numpy(), cut.sum(axis=1) > 0

    # A cut box reaches over its raster's edge, to meet the rest of its object.
    reaching = found.boxes + cut * edge_margins(found.boxes) * (-2, -2, 2, 2)
    outlines = shapes.copy()
    outlines[is_cut] = _features(
        findings, names, crs, rasters, found.with_boxes(reaching), is_cut
    ).geometry
    objects = _group(shapes, outlines, is_cut, rasters, found.classes, nms_iou)

    # A box that a ragged edge of valid pixels cuts is not marked as cut, but it is the smaller.
    ranked = np.lexsort((-found.scores * shapely.area(shapes), is_cut))
    best = np.sort(ranked[np.unique(objects[ranked], return_index=True)[1]])
    pieced = np.zeros(len(found), bool)
    pieced[best] = is_cut[best] & (np.bincount(objects)[objects[best]] > 1)
    if pieced.any():
        boxes, pieces = found.boxes.copy(), frame.groupby(objects).indices
        for row in np.flatnonzero(pieced):
            boxes[row] = _around(findings[rasters[row]], frame.geometry.iloc[pieces[objects[row]]])
        whole = _features(findings, names, crs, rasters, found.with_boxes(boxes), pieced)
        for column in ("width_m", "height_m", "geometry"):
            frame.loc[pieced, column] = whole[column].to_numpy()
    return frame.iloc[best].reset_index(drop=True)


def _features(
    findings: Sequence[Findings],
    names: Sequence[str],
    crs: CRS,
    rasters: Ints,
    found: Detections,
    rows: Bools,
) -> geopandas.GeoDataFrame:
    """Some rows of `found`, which holds the boxes of all the findings end to end."""
    chosen = np.flatnonzero(rows)
    parts = np.split(chosen, np.searchsorted(rasters[chosen], np.arange(1, len(findings))))
    some = [replace(f, detections=found[part]) for f, part in zip(findings, parts, strict=True)]
    return map_features(some, names, crs)


def _around(findings: Findings, pieces: geopandas.GeoSeries) -> Floats:
    """The box around shapes on the map, in a raster's pixels."""
    assert findings.placement is not None
    own = to_crs(pieces, findings.placement.crs, findings.input.name)
    pixels = findings.placement.to_pixels(shapely.get_coordinates(own))
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])


def _group(
    shapes: Floats, outlines: Floats, is_cut: Bools, rasters: Ints, classes: Ints, nms_iou: float
) -> Ints:
    """An object's number for each box. No object has two boxes of one raster."""
    a, b = shapely.STRtree(outlines).query(outlines)
    a, b = np.stack([a, b])[:, (rasters[a] < rasters[b]) & (classes[a] == classes[b])]
    area = shapely.area(shapes)
    shared = shapely.area(shapely.intersection(shapes[a], shapes[b]))
    iou = shared / (area[a] + area[b] - shared)
    same = (iou > nms_iou) | (shared > _MOSTLY_INSIDE * np.minimum(area[a], area[b]))
    # Two pieces meet along most of the cut. Neighbours on either side of it meet at a corner.
    overhang = shapely.area(outlines) - area
    met = shapely.area(shapely.intersection(outlines[a], outlines[b]))
    fit = met / np.minimum(overhang[a], overhang[b]).clip(min=1e-30) * (is_cut[a] & is_cut[b])
    same |= fit > 0.8

    groups = Groups(rasters)
    order = np.lexsort((-fit, -iou))
    for first, second in np.column_stack([a, b])[order[same[order]]].tolist():
        if groups.are_apart(first, second):
            groups.unite(first, second)
    return groups.labels()
