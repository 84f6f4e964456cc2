"""`geodet.count`, and the fuller form that the command line uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import geopandas
import numpy as np
import pandas

from geodet.analysis.zones import count_table, in_zones
from geodet.arguments import check_range, split_names
from geodet.errors import InputError, UsageError
from geodet.models.card import class_key
from geodet.vector.reading import only_areas, read_layer, read_result
from geodet.vector.writing import Target

MAX_ROWS = 5_000_000

Layer: TypeAlias = str | Path | geopandas.GeoDataFrame


@dataclass(frozen=True)
class Tally:
    table: geopandas.GeoDataFrame
    """A row for each zone and class."""
    zones: int
    counts: dict[str, int]
    """The objects of each class that are in any zone."""
    outside: int
    """The objects that are in no zone, or have no position."""

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"zones": self.zones, "counts": self.counts, "outside": self.outside}


def count(
    detections: Layer,
    zones: Layer,
    output: str | Path | None = None,
    *,
    classes: str | Sequence[str] | None = None,
    threshold: float | None = None,
    layer: str | None = None,
    overwrite: bool = False,
) -> geopandas.GeoDataFrame:
    """Count objects by the zone that holds their centre: a row for each zone and class.

    Both layers may be files or GeoDataFrames. With `output`, the result is written there too.
    """
    target = None if output is None else Target.of(output, layer, overwrite)
    return count_run(detections, zones, target, classes, threshold).table


def count_run(
    detections: Layer,
    zones: Layer,
    target: Target | None,
    classes: str | Sequence[str] | None,
    threshold: float | None,
) -> Tally:
    check_range("--threshold", threshold, 0, 1)
    if target:
        target.check(given for given in (detections, zones) if isinstance(given, str | Path))
    objects, names = _objects(detections, classes, threshold)
    areas = _areas(zones)
    if areas.crs is None:  # as with --aoi, shapes with no CRS are in that of what they lie on
        areas = areas.set_crs(objects.crs, allow_override=True) if objects.crs else areas
    if len(areas) * len(names) > MAX_ROWS:
        raise InputError(
            f"{len(areas):,} zones by {len(names):,} classes is past the limit of "
            f"{MAX_ROWS:,} rows. Pass fewer --classes, or split the zones."
        )

    labels = pandas.Index(names).get_indexer(objects["class"])
    found, zone = in_zones(objects.geometry, areas.geometry)
    grid = np.zeros((len(areas), len(names)), np.int64)
    np.add.at(grid, (zone, labels[found]), 1)
    table = count_table(areas, pandas.DataFrame(grid, columns=names))
    if target:
        target.write(table)
    inside = np.bincount(labels[np.unique(found)], minlength=len(names))
    counts = dict(zip(names, inside.tolist(), strict=True))
    return Tally(table, len(areas), counts, len(objects) - int(inside.sum()))


def _objects(
    detections: Layer, classes: str | Sequence[str] | None, threshold: float | None
) -> tuple[geopandas.GeoDataFrame, list[str]]:
    """The objects to count, and the classes to report. An object with no class has the name ""."""
    if isinstance(detections, str | Path):
        (objects, searched), origin = read_result(detections), str(detections)
    else:
        objects, searched, origin = detections, [], "The detections' layer"
    for field in ["class"] if threshold is None else ["class", "confidence"]:
        if field not in objects and len(objects):
            raise InputError(f"{origin} has no field {field!r}. Is it a result of geodet detect?")

    written = objects.get("class", pandas.Series()).astype("string").fillna("")
    if isinstance(classes, str):
        classes = split_names(classes)
    known: dict[str, str] = {}
    for name in [*searched, *sorted(written.unique()), *(() if searched else classes or ())]:
        known.setdefault(class_key(name), name)
    for name in classes or ():
        if class_key(name) not in known:
            has = ", ".join(known.values())
            raise UsageError(f"{origin} was not searched for {name!r}. It has: {has}.")
    names = list(dict.fromkeys(known[class_key(name)] for name in classes or known.values()))

    spelling = {name: known[class_key(name)] for name in written.unique()}
    objects = objects.assign(**{"class": written.map(spelling)})
    if threshold is not None and len(objects):
        # An object that was added by hand has no confidence, and stays.
        objects = objects[~(pandas.to_numeric(objects["confidence"], "coerce") < threshold)]
    return objects[objects["class"].isin(names)], names or [""]


def _areas(zones: Layer) -> geopandas.GeoDataFrame:
    """Indexed by their position in the layer."""
    if isinstance(zones, str | Path):
        return only_areas(read_layer(zones), str(zones))
    layer = zones.reset_index(drop=True)
    if layer.geometry.name != "geometry":
        layer = layer.rename_geometry("geometry")
    return only_areas(layer, "The zones' layer")
