"""What a result says about the search that made it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

import geopandas
import shapely

from geodet.imagery.raster import is_url
from geodet.version import VERSION

_CLASSES_KEY, _SEARCH_KEY = "geodet_classes", "geodet_search"


@dataclass(frozen=True)
class ImageRecord:
    """An image that was searched."""

    source: str
    """Its name in the field `source`."""
    path: str | None
    """None for an upload, or for pixels that came from Python."""
    date: str | None
    """When it was taken, in ISO form."""
    gsd_cm: float | None


@dataclass(frozen=True)
class Record:
    model: str
    thresholds: dict[str, float]
    """For each class that was searched for."""
    version: str = VERSION
    date: str | None = None
    """Of the search, in ISO form. Results of geodet 0.1 lack this and the next two."""
    imagery: list[ImageRecord] = field(default_factory=list)
    searched: geopandas.GeoSeries | None = None
    """The ground that was searched, as one shape with its CRS."""

    def to_metadata(self, folder: Path | None = None) -> dict[str, str]:
        """As a layer's metadata. Paths start from the layer's `folder`, so that both can move."""
        levels = self.thresholds
        threshold = ", ".join(f"{name}={level:g}" for name, level in levels.items())
        if len(set(levels.values())) == 1:
            threshold = f"{min(levels.values()):g}"
        metadata = {
            "model": self.model,
            "threshold": threshold,
            "geodet_version": self.version,
            _CLASSES_KEY: json.dumps(list(levels)),
        }
        if self.searched is not None:
            crs = self.searched.crs
            decimals = 9 if crs and crs.is_geographic else 4
            search = {
                "date": self.date,
                "imagery": [asdict(_relative(image, folder)) for image in self.imagery],
                "crs": crs and crs.to_string(),
                "ground": shapely.to_wkt(self.searched.iloc[0], decimals),
            }
            metadata[_SEARCH_KEY] = json.dumps(search)
        return metadata

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], folder: Path | None = None) -> Self | None:
        """The inverse of `to_metadata`. None for a layer that geodet did not write."""
        if not {"model", "threshold", "geodet_version", _CLASSES_KEY} <= set(metadata):
            return None
        thresholds = _thresholds(metadata["threshold"], json.loads(metadata[_CLASSES_KEY]))
        record = cls(metadata["model"], thresholds, metadata["geodet_version"])
        if _SEARCH_KEY not in metadata:
            return record
        search = json.loads(metadata[_SEARCH_KEY])
        return replace(
            record,
            date=search["date"],
            imagery=[_absolute(ImageRecord(**image), folder) for image in search["imagery"]],
            searched=geopandas.GeoSeries.from_wkt([search["ground"]], crs=search["crs"]),
        )


def _thresholds(text: str, classes: list[str]) -> dict[str, float]:
    """From `car=0.5, tree=0.3`, or from one number for all."""
    each = re.fullmatch(", ".join(f"{re.escape(name)}=([^,]+)" for name in classes), text)
    levels = each.groups() if each else [text] * len(classes)
    return dict(zip(classes, map(float, levels), strict=True))


def _relative(image: ImageRecord, folder: Path | None) -> ImageRecord:
    if folder is None or image.path is None or is_url(image.path):
        return image
    if Path(image.path).drive != folder.drive:  # on Windows, no path leads from one to the other
        return image
    return replace(image, path=Path(os.path.relpath(image.path, folder)).as_posix())


def _absolute(image: ImageRecord, folder: Path | None) -> ImageRecord:
    if folder is None or image.path is None or is_url(image.path):
        return image
    return replace(image, path=os.path.normpath(folder / image.path))
