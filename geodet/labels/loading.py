"""Recognising label formats, and joining sources into one data set."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from geodet.errors import InputError, UsageError
from geodet.imagery.placement import shapes_to_region
from geodet.imagery.raster import Raster
from geodet.labels.coco import is_coco, read_coco, read_json
from geodet.labels.dataset import Dataset, Problem, Scene
from geodet.labels.gis import labelled_plots, read_gis
from geodet.labels.images import images_under
from geodet.labels.sources import Source, read_recipe, resolve
from geodet.labels.voc import read_voc
from geodet.labels.yolo import read_yolo
from geodet.models.card import class_key
from geodet.sources.folders import visible_files
from geodet.vector.reading import read_areas, split_layer

log = logging.getLogger(__name__)

_VECTOR_SUFFIXES = (".gpkg", ".geojson", ".shp", ".fgb", ".kml")


def load_dataset(
    data: str | Path,
    labels: str | Path | None = None,
    aoi: str | Path | None = None,
    gsd_cm: float | None = None,
    class_field: str | None = None,
) -> Dataset:
    data, tables = Path(data), dict[str, Any]()
    if gsd_cm is not None and not gsd_cm > 0:
        raise UsageError(f"--gsd-cm must be above 0, not {gsd_cm}.")
    if data.suffix.lower() == ".toml":
        if labels or aoi or class_field:
            raise UsageError(f"With {data}, set labels, aoi and class_field in that file.")
        sources, tables = read_recipe(data)
    else:
        labels_path, aoi_path = (Path(path) if path else None for path in (labels, aoi))
        sources = [Source(data, labels_path, aoi=aoi_path, class_field=class_field)]

    problems: list[Problem] = []
    spellings: dict[str, str] = {}
    scenes = []
    for source in sources:
        source = replace(source, gsd_cm=source.gsd_cm or gsd_cm)
        scenes += _named(_restricted(_read(source, problems), source), source, spellings)
    used = {label.name for scene in scenes for label in scene.objects}
    if not used:
        first = f" {problems[0]}." if problems else ""
        raise InputError(f"{data} has no usable labelled object.{first}")
    classes = sorted(used, key=class_key)
    card, training = tables.get("model", {}), tables.get("training", {})
    return Dataset(data.resolve().name, scenes, classes, problems, card, training)


def mention_problems(dataset: Dataset) -> None:
    if dataset.problems:
        count, first = len(dataset.problems), dataset.problems[0]
        log.warning("%d label problem(s); `geodet labels` lists them. First: %s.", count, first)


def _read(source: Source, problems: list[Problem]) -> list[Scene]:
    path, labels = source.path, source.labels
    for given in (path, labels):
        if given is not None and not split_layer(given)[0].exists():
            raise InputError(f"{given} does not exist.")
    if labels is None and path.is_file():
        if path.suffix.lower() in (".yaml", ".yml"):
            return read_yolo(path, None, problems)
        if path.suffix.lower() not in (".json", ".xml"):
            raise InputError(f"{path} needs its labels. Give the layer of outlines as --labels.")
        # COCO's own layout keeps its files in annotations/, beside the image folders.
        beside = path.parent.name.lower() == "annotations"
        path, labels = path.parents[beside], path

    files = visible_files(labels or path) if (labels or path).is_dir() else [labels or path]
    documents = ((file, read_json(file)) for file in files if file.suffix.lower() == ".json")
    root = path if path.is_dir() else path.parent
    if coco := [(file, document) for file, document in documents if is_coco(document)]:
        scenes = [s for file, document in coco for s in read_coco(file, document, root, problems)]
        return [scene for scene in scenes if path.is_dir() or scene.path.samefile(path)]
    xml = [file for file in files if file.suffix.lower() == ".xml" and ".aux." not in file.name]
    if xml and (scenes := read_voc(xml, root, problems)):
        return scenes
    if labels is None or labels.is_dir():
        return read_yolo(path, labels, problems)

    rasters = images_under(path) if path.is_dir() else [path]
    if not rasters:
        raise InputError(f"{path} holds no images.")
    scenes = read_gis(rasters, labels, source.class_field, problems)
    if source.aoi is not None:
        return scenes
    plots = [(scene, labelled_plots(scene)) for scene in scenes if scene.labels]
    return [scene if plot is None else scene.inside(plot) for scene, plot in plots]


def _restricted(scenes: list[Scene], source: Source) -> list[Scene]:
    """Apply `aoi` and `exclude`."""
    areas = [] if source.aoi is None else [(read_areas(source.aoi), True)]
    for entry in source.exclude:
        if entry.lower().endswith(_VECTOR_SUFFIXES):
            areas.append((read_areas(resolve(entry, source.base, "exclude")), False))
        else:
            scenes = [s for s in scenes if not (s.path.match(entry) or s.path.stem == entry)]
    for layer, keep in areas:
        parts = []
        for scene in scenes:
            with Raster(scene.path) as raster:
                shape = shapes_to_region(layer.geometry, raster.placement, raster.path)
            parts.append(scene.inside(shape if keep else scene.area.difference(shape)))
        scenes = [scene for scene in parts if scene.region.area > 0]
        if not scenes:
            raise InputError(f"Nothing of {source.path} is left by its aoi or exclude areas.")
    return scenes


def _named(scenes: list[Scene], source: Source, spellings: dict[str, str]) -> list[Scene]:
    """Rename classes, with one spelling for each, and fill in what the source says of itself."""

    def spelled(name: str) -> str:
        return spellings.setdefault(class_key(name), " ".join(name.split()))

    found = dict.fromkeys(label.name for scene in scenes for label in scene.labels)
    renames = source.classes if source.classes is not None else {name: name for name in found}
    wanted = {class_key(old): spelled(new) for old, new in renames.items()}
    names = {name: wanted.get(class_key(name), "") for name in found}
    labelled = frozenset(wanted.values())
    return [
        replace(
            scene,
            labels=[label._replace(name=names[label.name]) for label in scene.labels],
            class_ids={key: wanted.get(class_key(n), "") for key, n in scene.class_ids.items()},
            labelled=labelled,
            split=source.split or scene.split,
            gsd_cm=source.gsd_cm,
            weight=source.weight,
        )
        for scene in scenes
    ]
