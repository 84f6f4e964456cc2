"""Counting each piece of ground from one survey, and each object on a seam once.

Two surveys of a place lie metres apart, and their cars have moved, so their objects cannot be
pooled. Rasters and flights are ranked, and an object counts only if one that outranks its own does
not show its place. Only across the seams are boxes paired, once the offset is taken out.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import geopandas
import numpy as np
import pandas
import shapely

from geodet.antimeridian import moved_near
from geodet.arrays import Bools, Floats, Ints, Shapes
from geodet.boxes import Boxes, intersection, iou, pairs_between
from geodet.boxes.grouping import Groups
from geodet.errors import some_of
from geodet.imagery.placement import ground_lengths
from geodet.results.offsets import MAX_OFFSET_M, find_offset

log = logging.getLogger(__name__)

_PIXEL_M = 0.1
_SAME_IOU, _MOSTLY_INSIDE = 0.4, 0.7
_PIECES_FIT = 0.65  # two pieces of one object come to 2, or about 0.8 at a tile's corner
_WHOLLY = 0.98
_WORTH_TELLING = 0.5  # of a raster's ground; tiles of one survey overlap by less


@dataclass(frozen=True)
class Coverage:
    """The ground that one raster, or one flight of photos, shows."""

    name: str
    ground: shapely.Geometry
    searched: shapely.Geometry
    """The part of it inside the area of interest."""
    date: datetime
    is_flight: bool = False


@dataclass(frozen=True)
class Counted:
    """Which rows are objects."""

    best: Ints
    """The row that stands for each object, in the order of the rows."""
    groups: Ints
    """For each row, a number that the boxes of one object share."""
    is_cut: Bools
    """For each row, whether the edge of its imagery cuts it."""


def count_once(
    boxes: geopandas.GeoDataFrame, owners: Ints, coverages: Sequence[Coverage]
) -> Counted:
    """`owners` gives each box's coverage. Their ground is in the CRS of the boxes."""
    grounds = np.array([each.ground for each in coverages])
    if len(coverages) == 1 or boxes.empty:
        rows = np.arange(len(boxes))
        return Counted(rows, rows, np.zeros(len(boxes), bool))
    x = boxes.geometry.iloc[0].bounds[0]  # all on one side of the antimeridian
    shapes = moved_near(boxes.geometry, x)
    grounds = moved_near(geopandas.GeoSeries(grounds, crs=boxes.crs), x)
    ranks = _ranks(coverages)
    _mention_overlaps(coverages, grounds, ranks)

    corners = shapely.get_coordinates(shapes).reshape(-1, 5, 2)[:, :4]
    origin = corners[0, 0]
    units_m = ground_lengths(boxes.crs, np.array([origin] * 2), origin + 1e-4 * np.eye(2)) * 1e4
    site = _Site(
        Boxes(corners).shifted(-origin).scaled(units_m),
        pandas.factorize(boxes["class"])[0],
        owners,
        shapely.transform(grounds, lambda points: (points - origin) * units_m),
    )
    visits = site.visits(ranks)
    groups = site.pair_across_seams(visits)
    counted = np.isin(groups, groups[~site.shown_elsewhere(visits)])
    ranked = np.lexsort((ranks[owners], -site.boxes.areas * site.is_cut, site.is_cut))
    best = np.sort(ranked[np.unique(groups[ranked], return_index=True)[1]])
    return Counted(best[counted[best]], groups, site.is_cut)


@dataclass(frozen=True)
class _Visits:
    """One entry for each box near the ground of a coverage that outranks its own."""

    rows: Ints
    hosts: Ints
    offsets: Floats
    """Metres from where the box's own survey has things to where the host's does."""


class _Site:
    """All the boxes and grounds, in metres."""

    def __init__(self, boxes: Boxes, classes: Ints, owners: Ints, grounds: Shapes) -> None:
        self.boxes, self.classes, self.owners, self.grounds = boxes, classes, owners, grounds
        shapely.prepare(grounds)
        margins = boxes.edge_margins(_PIXEL_M)
        self.padded = boxes.grown(margins)
        self.is_cut: Bools = ~shapely.contains(grounds[owners], _shapes(self.padded))
        # A cut box reaches over the edge, to meet the rest of its object.
        self.reaching = boxes.grown(2 * margins * self.is_cut)

    def visits(self, ranks: Ints) -> _Visits:
        surroundings = _shapes(self.reaching.grown(MAX_OFFSET_M))
        hosts, rows = shapely.STRtree(surroundings).query(self.grounds, "intersects")
        rows, hosts = np.stack([rows, hosts])[:, hosts != self.owners[rows]]
        by_pair = pandas.Series(rows).groupby([self.owners[rows], hosts]).indices
        # Whole boxes on ground that both surveys show tell the offset between the two.
        whole = ~self.is_cut[rows]
        voters = whole & shapely.intersects_xy(self.grounds[hosts], self.boxes.centres[rows])

        offsets = np.zeros((len(rows), 2))
        for (guest, host), entries in by_pair.items():
            if ranks[host] < ranks[guest] and voters[entries].any() and (host, guest) in by_pair:
                others = by_pair[host, guest]
                ours, theirs = rows[entries[voters[entries]]], rows[others[whole[others]]]
                offsets[entries] = find_offset(
                    self.boxes[ours],
                    self.classes[ours],
                    self.boxes[theirs],
                    self.classes[theirs],
                    self.grounds[host],
                )
        outranked = ranks[hosts] < ranks[self.owners[rows]]
        return _Visits(rows[outranked], hosts[outranked], offsets[outranked])

    def shown_elsewhere(self, visits: _Visits) -> Bools:
        """Which boxes lie wholly on the ground of coverages that outrank their own."""
        shapes = _shapes(self.padded[visits.rows].shifted(visits.offsets))
        grounds = self.grounds[visits.hosts]
        whole = shapely.contains(grounds, shapes)
        shown = np.isin(np.arange(len(self.boxes)), visits.rows[whole])

        # A box may lie across the seam between two tiles of the other survey.
        (partly,) = np.nonzero(~shown[visits.rows] & shapely.intersects(grounds, shapes))
        parts = shapely.intersection(grounds[partly], shapes[partly])
        for row, entries in pandas.Series(partly).groupby(visits.rows[partly]).indices.items():
            if len(entries) > 1:
                moved = zip(parts[entries], visits.offsets[partly[entries]], strict=True)
                back = [shapely.affinity.translate(part, *-offset) for part, offset in moved]
                shown[row] = shapely.union_all(back).area > _WHOLLY * self.padded.areas[row]
        return shown

    def pair_across_seams(self, visits: _Visits) -> Ints:
        """An object's number for each box. No object has two boxes of one coverage."""
        guests, reaching = (
            each[visits.rows].shifted(visits.offsets) for each in (self.boxes, self.reaching)
        )
        kinds = self.classes.max() + 1
        wanted = visits.hosts * kinds + self.classes[visits.rows]
        pairs = pairs_between(reaching, self.reaching, wanted, self.owners * kinds + self.classes)
        a, b = visits.rows[pairs[0]], pairs[1]

        overlap = iou(guests, self.boxes, pairs)
        smaller = np.minimum(self.boxes.areas[a], self.boxes.areas[b])
        inside = intersection(guests, self.boxes, pairs) > _MOSTLY_INSIDE * smaller
        # Two pieces meet along the whole cut. Neighbours on either side of it meet at a corner.
        overhangs = np.full(len(self.boxes), np.inf)
        own_ground = self.grounds[self.owners[self.is_cut]]
        outside = shapely.difference(_shapes(self.reaching[self.is_cut]), own_ground)
        overhangs[self.is_cut] = shapely.area(outside)
        met = intersection(reaching, self.reaching, pairs) * (self.is_cut[a] & self.is_cut[b])
        fit = met / np.minimum(overhangs[a], overhangs[b]).clip(min=1e-9)

        groups = Groups(self.owners)
        order = np.lexsort((-fit, -overlap))
        same = (overlap > _SAME_IOU) | inside | (fit > _PIECES_FIT)
        for first, second in np.column_stack([a, b])[order[same[order]]].tolist():
            if groups.are_apart(first, second):
                groups.unite(first, second)
        return groups.labels()


def _shapes(boxes: Boxes) -> Shapes:
    shapes: Shapes = shapely.polygons(boxes.corners)
    return shapes


def _ranks(coverages: Sequence[Coverage]) -> Ints:
    """From 0: orthomosaics before photos, then the latest, then a whole before its tiles."""

    def order(index: int) -> tuple[object, ...]:
        each = coverages[index]
        return each.is_flight, datetime.max - each.date, -float(f"{each.ground.area:.2g}")

    return np.argsort(sorted(range(len(coverages)), key=order))


def _mention_overlaps(coverages: Sequence[Coverage], grounds: Shapes, ranks: Ints) -> None:
    taken, other = shapely.STRtree(grounds).query(grounds, "intersects")
    taken, other = np.stack([taken, other])[:, ranks[taken] < ranks[other]]
    areas = shapely.area(grounds)
    shares = shapely.area(shapely.intersection(grounds[taken], grounds[other]))
    shares /= np.minimum(areas[taken], areas[other])
    surveys = np.array([f"{each.is_flight} {each.date.date()}" for each in coverages])
    telling = shares > np.where(surveys[taken] == surveys[other], _WORTH_TELLING, 1 - _WHOLLY)
    names = [each.name for each in coverages]
    told = (names[index] for index in sorted(set(taken[telling]), key=ranks.__getitem__))
    passed_over = (names[index] for index in sorted(set(other[telling])))
    if telling.any():
        log.warning(
            "Surveys overlap. Ground that they share is counted from %s, and not again from %s.",
            some_of(list(told)),
            some_of(list(passed_over)),
        )
