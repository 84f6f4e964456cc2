"""A source that has been searched: what a result is put together from."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import shapely

from geodet.arrays import Ints
from geodet.boxes import Detections
from geodet.errors import Message
from geodet.imagery.raster import is_url
from geodet.results.mapping import ImageDetections
from geodet.results.record import ImageRecord
from geodet.sources.source import Scale, Source

if TYPE_CHECKING:
    from geodet.photos.photo import Photo

OUTVOTED, UNPLACED, LEFT_OUT = -1, -2, -3
"""Why a photo's box is no object's: other photos show nothing there; it has no place; or its
object is outside the area of interest, or on ground that another survey counts."""


@dataclass(frozen=True, kw_only=True)
class Scanned(ImageDetections):
    source: Source
    scale: Scale
    ground: shapely.Geometry
    """Where the model was shown imagery, in pixels."""
    region: shapely.Geometry | None
    """The area of interest, in pixels."""
    date: datetime | None
    photo: "Photo | None"
    unplaced: Message | str | None
    """Why a photo, or some of its boxes, could not be put on the map."""
    object_ids: Ints | None = None
    """For each box of a placed photo: its object, from 1, or why it has none."""

    @property
    def searched(self) -> shapely.Geometry:
        """The ground that its detections stand for, in pixels."""
        return self.ground if self.region is None else self.ground & self.region

    @property
    def unlocated(self) -> Detections:
        if self.object_ids is not None:
            return self.detections[self.object_ids == UNPLACED]
        return Detections() if self.placement else self.detections

    @property
    def outvoted(self) -> int:
        return 0 if self.object_ids is None else int((self.object_ids == OUTVOTED).sum())

    @property
    def date_or_file_date(self) -> datetime:
        """With no date, when its file was last written is the best clue to which is later."""
        if self.date or not Path(self.source.path).is_file():
            return self.date or datetime.min
        written = datetime.fromtimestamp(Path(self.source.path).stat().st_mtime)
        return written.replace(hour=0, minute=0, second=0, microsecond=0)

    def record(self) -> ImageRecord:
        source = self.source
        path: str | None = os.path.realpath(source.path)
        if source.dataset is not None or source.options.drivers:
            path = None
        elif is_url(source.path):  # less any password or token, as results are handed on
            url = urlsplit(source.path)
            path = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        date = self.date.isoformat() if self.date else None
        return ImageRecord(self.name, path, date, self.scale.mean_cm)
