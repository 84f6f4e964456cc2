"""`geodet.count`, and the fuller form that the command line uses."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas

from geodet.analysis.zones import count_table, in_zones, searched_shares
from geodet.arguments import check_range, class_list, known_keywords
from geodet.errors import InputError, UsageError
from geodet.files import paths_among
from geodet.models.card import class_key
from geodet.results.reading import read_result
from geodet.results.result import Result
from geodet.vector.areas import read_areas
from geodet.vector.reading import LayerLike
from geodet.vector.tables import numbers
from geodet.vector.writing import Target

log = logging.getLogger(__name__)

MAX_ROWS = 5_000_000


@dataclass(frozen=True)
class Tally:
    table: geopandas.GeoDataFrame
    """A row for each zone and class."""
    zones: int
    counts: dict[str, int]
    """The objects of each class that are in any zone."""
    outside: int
    """The objects that are in no zone."""

    def summary(self) -> dict[str, Any]:
        shares = self.table.groupby("zone_no")["searched_share"].first()
        known = shares.notna().all()
        return {
            "zones": self.zones,
            "counts": self.counts,
            "outside": self.outside,
            "not_searched": int((shares == 0).sum()) if known else None,
            "partly_searched": int(((shares > 0) & (shares < 0.99)).sum()) if known else None,
        }


@known_keywords
def count(
    detections: LayerLike,
    zones: LayerLike,
    output: str | Path | None = None,
    *,
    classes: str | Sequence[str] | None = None,
    threshold: float | None = None,
    layer: str | None = None,
    overwrite: bool = False,
) -> geopandas.GeoDataFrame:
    """Count objects by the zone that holds their centre.

    Args:
        detections: What `detect` wrote or returned, edited or not.
        zones: Polygons: a file, GeoDataFrame, GeoSeries or shape. With no CRS they are in that
            of the detections, or in degrees.
        output: A file to write the table to as well. Its extension picks the format.
        classes: Only these classes, as a list or as `"a,b"`.
        threshold: Only objects with at least this confidence, or with none.
        layer: The layer's name in `output`.
        overwrite: Whether to replace an existing table.

    Returns:
        A row for each zone and class, with `count`, `searched_share`, `area_ha` and `per_ha`.
        `count` is empty for a zone that was not searched.

    Raises:
        GeodetError: For bad input.

    Examples:
        >>> import geodet, geopandas, shapely
        >>> points = shapely.points([(5, 5), (50, 5)])
        >>> cars = geopandas.GeoDataFrame({"class": ["car", "car"]}, geometry=points)
        >>> geodet.count(cars, shapely.box(0, 0, 10, 10))["count"].tolist()
        [1]
    """
    target = None if output is None else Target.of(output, layer, overwrite)
    return tally(detections, zones, target, classes, threshold).table


def tally(
    detections: LayerLike,
    zones: LayerLike,
    target: Target | None,
    classes: str | Sequence[str] | None,
    threshold: float | None,
) -> Tally:
    check_range("threshold", threshold, 0, 1)
    if target:
        target.check(paths_among(detections, zones))
    result = read_result(detections, "detections")
    objects, names = _objects(result, class_list(classes), threshold)
    searched = result.record.searched if result.record else None
    ground = (
        result.objects.geometry if searched is None or searched.crs != objects.crs else searched
    )
    areas = read_areas(zones, "zones", ground)
    if len(areas) * len(names) > MAX_ROWS:
        raise InputError(
            f"{len(areas):,} zones by {len(names):,} classes is past the limit of "
            f"{MAX_ROWS:,} rows. Pass fewer $classes, or split the zones.",
            "classes",
        )

    labels = pandas.Index(names).get_indexer(objects["class"])
    found, zone = in_zones(objects.geometry, areas.geometry)
    grid = np.zeros((len(areas), len(names)), np.int64)
    np.add.at(grid, (zone, labels[found]), 1)
    if searched is not None:
        shares = searched_shares(areas.geometry, searched)
    else:
        shares = np.full(len(areas), np.nan)
        log.warning(
            "%s does not record the ground that was searched, so a zone outside the imagery has "
            "a count of 0 too. A GeoPackage from this version of geodet detect records it.",
            result.name,
        )
    if shapeless := len(result.unlocated):
        log.warning(
            "%s has boxes with no position, which are not counted: %d.", result.name, shapeless
        )
    table = count_table(areas, pandas.DataFrame(grid, columns=names), shares)
    if target:
        target.write(table)
    inside = np.bincount(labels[np.unique(found)], minlength=len(names))
    counts = dict(zip(names, inside.tolist(), strict=True))
    return Tally(table, len(areas), counts, len(objects) - int(inside.sum()))


def _objects(
    result: Result, classes: list[str] | None, threshold: float | None
) -> tuple[geopandas.GeoDataFrame, list[str]]:
    """The objects to count, and the classes to report. An object with no class has the name ""."""
    objects, origin = result.objects, result.name
    searched = result.record.thresholds if result.record else {}
    for field in ["class"] if threshold is None else ["class", "confidence"]:
        if field not in objects and len(objects):
            raise InputError(f"{origin} has no field {field!r}. Is it a result of geodet detect?")

    written = objects.get("class", pandas.Series()).astype("string").fillna("")
    known: dict[str, str] = {}
    for name in [*searched, *sorted(written.unique()), *(() if searched else classes or ())]:
        known.setdefault(class_key(name), name)
    for name in classes or ():
        if class_key(name) not in known:
            has = ", ".join(known.values())
            raise UsageError(f"{origin} was not searched for {name!r}. It has: {has}.", "classes")
    names = list(dict.fromkeys(known[class_key(name)] for name in classes or known.values()))

    if threshold is not None:
        _check_threshold(result, threshold, {n: searched[n] for n in names if n in searched})

    spelling = {name: known[class_key(name)] for name in written.unique()}
    objects = objects.assign(**{"class": written.map(spelling)})
    if threshold is not None and len(objects):
        # An object that was added by hand has no confidence, and stays.
        confidence = numbers(objects["confidence"].set_axis(objects.index + 1), origin, 0, 1)
        objects = objects[~(confidence.to_numpy() < threshold)]
    return objects[objects["class"].isin(names)], names or [""]


def _check_threshold(result: Result, threshold: float, levels: dict[str, float]) -> None:
    """Objects below the confidence that a result was made at are not in it to be counted."""
    for name, level in levels.items():
        if threshold < level:
            raise UsageError(
                f"{result.name} holds no {name} under confidence {level:g}, so $threshold cannot "
                f"be {threshold:g}. Leave it out, or detect again with the lower one.",
                "threshold",
            )
