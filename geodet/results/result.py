"""The result type."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import geopandas
import pandas

from geodet.results.record import Record
from geodet.results.schema import PIXEL_COLUMNS, stacked
from geodet.vector.writing import Target

FRAME_KEY = "geodet"
"""The entry of a GeoDataFrame's `attrs` that holds the rest of its result, as JSON."""


@dataclass(frozen=True)
class Result:
    """What a search found, whether it has just run or was read back with `read_result`."""

    objects: geopandas.GeoDataFrame
    """Each object once: on the map if any image is, and otherwise in pixels."""
    record: Record | None = None
    """None where the format has no room for it."""
    companions: Mapping[str, pandas.DataFrame] = field(default_factory=dict)
    """Further tables: `footprints` and `sightings` of photos, and `unlocated`."""
    name: str = "the result"
    """What messages call it."""

    @property
    def unlocated(self) -> pandas.DataFrame:
        """Boxes that have no place on the map, in pixels. They are not among the objects."""
        if "unlocated" in self.companions:
            return self.companions["unlocated"]
        return pandas.DataFrame(columns=["class", "confidence", "source", *PIXEL_COLUMNS])

    @property
    def counts(self) -> dict[str, int]:
        """The objects of each class, with a zero for one that was searched for in vain."""
        searched = dict.fromkeys(self.record.thresholds if self.record else (), 0)
        return searched | Counter(self.objects["class"].tolist())

    def with_unlocated(self) -> geopandas.GeoDataFrame:
        """The objects, followed by rows with no geometry for the boxes that have no place."""
        return stacked(self.objects, self.unlocated) if len(self.unlocated) else self.objects

    def write(self, target: Target) -> None:
        """Only a GeoPackage keeps the record, and the companions as layers of their own."""
        layer = self.objects if target.holds_layers else self.with_unlocated()
        metadata = self.record.to_metadata(target.path.resolve().parent) if self.record else {}
        target.write(layer, self.companions, metadata, list(self.counts))

    def to_frame(self) -> geopandas.GeoDataFrame:
        """The objects, carrying the record and the unlocated boxes for `read_result` to find."""
        frame = self.objects.copy(deep=False)
        # As one string, since pandas copies and compares `attrs` in every operation.
        frame.attrs[FRAME_KEY] = json.dumps(
            {
                "metadata": self.record.to_metadata() if self.record else {},
                "unlocated": self.unlocated.to_dict("list"),
            }
        )
        return frame
