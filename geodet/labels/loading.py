"""Joining labelled sources into one data set."""

import logging
from dataclasses import replace
from pathlib import Path

from geodet.errors import InputError, UsageError
from geodet.files import paths_among
from geodet.imagery.placement import shapes_to_region
from geodet.labels.dataset import Dataset, Problem, Scene
from geodet.labels.formats import read_scenes
from geodet.labels.images import Reading
from geodet.labels.naming import renamed
from geodet.labels.outlines import with_upright_boxes_known
from geodet.labels.recipe import Entry, Recipe, read_recipe
from geodet.models.card import class_key
from geodet.sources.finding import SourceLike
from geodet.sources.objects import source_of
from geodet.sources.source import ReadOptions
from geodet.vector.areas import read_areas
from geodet.vector.reading import LayerLike

log = logging.getLogger(__name__)


def load_dataset(
    data: SourceLike,
    labels: LayerLike | None = None,
    *,
    aoi: LayerLike | None = None,
    class_field: str | None = None,
    reading: ReadOptions | None = None,
) -> Dataset:
    """Read a data set in any format, a recipe, or imagery with a layer of `labels`."""
    reading = reading or ReadOptions()
    recipe, name = _recipe(data, labels, aoi, class_field, reading)
    problems: list[Problem] = []
    spellings: dict[str, str] = {}
    scenes, files = [], paths_among(data)
    for entry in recipe.entries:
        read = Reading(entry.reading, problems)
        own = with_upright_boxes_known(read_scenes(entry, read))
        files += read.files
        files += paths_among(entry.labels, entry.aoi, *entry.excluded_areas, *(s.path for s in own))
        own = _restricted(renamed(own, entry, spellings, problems), entry)
        scenes += [replace(s, split=entry.split or s.split, weight=entry.weight) for s in own]
    used = {label.name for scene in scenes for label in scene.objects}
    if not used:
        first = f" {problems[0]}." if problems else ""
        raise InputError(f"{name} has no usable labelled object.{first}")
    classes = sorted(used, key=class_key)
    return Dataset(name, scenes, classes, problems, files, recipe.model, recipe.training)


def mention_problems(dataset: Dataset) -> None:
    if dataset.problems:
        count, first = len(dataset.problems), dataset.problems[0]
        log.warning("%d label problem(s); `geodet labels` lists them. First: %s.", count, first)


def _recipe(
    data: SourceLike,
    labels: LayerLike | None,
    aoi: LayerLike | None,
    class_field: str | None,
    reading: ReadOptions,
) -> tuple[Recipe, str]:
    """What to read, and what to call it."""
    labels = Path(labels) if isinstance(labels, str) else labels
    if not isinstance(data, str | Path):
        source = replace(source_of(data), options=reading)
        return Recipe([Entry(source, reading, labels, aoi, class_field)]), source.name
    path = Path(data)
    if path.suffix.lower() != ".toml":
        return Recipe([Entry(path, reading, labels, aoi, class_field)]), path.resolve().name
    for option, value in (("labels", labels), ("aoi", aoi), ("class_field", class_field)):
        if value is not None:
            raise UsageError(f"With {path}, leave out ${option} and set it in that file.", option)
    return read_recipe(path, reading), path.name


def _restricted(scenes: list[Scene], entry: Entry) -> list[Scene]:
    """Apply the entry's area of interest, and what it excludes."""
    for pattern in entry.excluded_images:
        scenes = [s for s in scenes if not (s.path.match(pattern) or s.path.stem == pattern)]
    areas = [] if entry.aoi is None else [(read_areas(entry.aoi, "aoi"), True)]
    areas += [(read_areas(path, "exclude"), False) for path in entry.excluded_areas]
    for layer, keep in areas:
        parts = []
        for scene in scenes:
            with scene.source.open() as imagery:
                shape = shapes_to_region(
                    layer.geometry, imagery.raster.placement, scene.source.path
                )
            parts.append(scene.inside(shape if keep else scene.area.difference(shape)))
        scenes = [scene for scene in parts if scene.area.area > 0]
        if not scenes:
            raise InputError(f"Nothing of {entry.name} is left by its aoi or exclude areas.")
    return scenes
