"""What the readers of per-image label formats share: collecting and checking labels."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags

from geodet.arrays import Floats
from geodet.boxes import Boxes
from geodet.errors import InputError, reason
from geodet.imagery.jpeg import open_jpeg
from geodet.labels.dataset import Label, Problem, Scene, split_named
from geodet.labels.shapes import as_points
from geodet.sources.source import ReadOptions, Scale, Source


@dataclass(frozen=True)
class Reading:
    """What the readers of one data set are given."""

    options: ReadOptions
    problems: list[Problem]
    """Where they note what they drop or mend."""
    files: list[Path] = field(default_factory=list)
    """Where they list the label files, which no output may replace."""

    def note(self, where: str | Path, what: str) -> None:
        self.problems.append(Problem(str(where), what))


def split_of(path: Path, root: Path) -> str | None:
    """The split that the folders from `root` down to `path` name."""
    folders = [root.resolve().name, *path.parent.parts[len(root.parts) :]]
    return next(filter(None, map(split_named, reversed(folders))), None)


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}.") from error


@dataclass
class LabelCollector:
    """Collects the labels of one image.

    Labelling tools show a photo upright, while geodet works on pixels as they are stored. So
    labels come in on the upright image, of `size`, and are turned by its EXIF orientation.
    """

    path: Path
    reading: Reading
    gsd_cm: float | None = None
    """The scale that the label file states, for an image that has no other."""
    labels: list[Label] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._source = Source(str(self.path), self.path.name, self.reading.options)
        with self._source.open() as imagery:
            self._stored, self._scale = imagery.raster.size, imagery.scale
        if self._scale is None and self.gsd_cm:
            options = replace(self.reading.options, gsd_cm=self.gsd_cm)
            self._source = replace(self._source, options=options)
            self._scale = Scale((self.gsd_cm, self.gsd_cm), "given")
        self._orientation = 1
        if imagery.raster.driver == "JPEG":
            with open_jpeg(self.path) as image:
                self._orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        self.size = self._stored[::-1] if self._orientation in (5, 6, 7, 8) else self._stored

    def declare_size(self, width: float | str | None, height: float | str | None) -> None:
        """Say what size the label file believes the image to be, if it says."""
        width, height = (float(str(side or "").strip() or 0) for side in (width, height))
        if width < 1 or height < 1 or (width, height) == self.size:
            return
        if (width, height) == self._stored:  # a tool that ignores EXIF
            self._orientation = 1
        else:
            what = f"labelled at {width:g} x {height:g} px, not its size; boxes rescaled"
            self.reading.note(self.path, what)
        self.size = (round(width), round(height))

    def add(self, where: str, name: str, points: ArrayLike, crowd: bool = False) -> None:
        """Add a box by two corners, or a polygon by more, in pixels."""
        if not name.strip():
            raise InputError(f"{where}: its class has a blank name.")
        fractions = as_points(points) / self.size
        outline = self._as_stored(fractions) * self._stored
        label = checked_label(name, outline, self._stored, crowd)
        if isinstance(label, Label):
            self.labels.append(label)
        else:
            self.reading.note(where, label)

    def scene(self, split: str | None, **more: Any) -> Scene:
        return Scene(self._source, self._stored, self._scale, self.labels, split, **more)

    def _as_stored(self, fractions: Floats) -> Floats:
        if self._orientation in (5, 6, 7, 8):
            fractions = fractions[:, ::-1]
        mirrored = (self._orientation in (2, 3, 7, 8), self._orientation in (3, 4, 6, 7))
        return np.where(mirrored, 1 - fractions, fractions)


def checked_label(name: str, outline: Floats, size: tuple[int, int], crowd: bool) -> Label | str:
    """The label, or why it is dropped."""
    if not len(outline):
        return "has no shape; dropped"
    if not math.isfinite(outline.sum()):
        return "coordinates are not finite; dropped"
    envelope = Boxes.around([outline])
    if envelope.sizes.min() < 1e-3 or (
        len(outline) > 2 and Boxes.along([outline]).sizes.min() < 1e-3
    ):
        return "has no width or no height; dropped"
    if not envelope.touches(size).all():
        return "lies outside the image; dropped"
    return Label(name, outline, crowd)
