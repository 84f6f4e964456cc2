"""Recognising the format of a data set's labels, and handing it to its reader."""

from pathlib import Path

from geodet.errors import InputError
from geodet.labels.coco import is_coco, read_coco, read_json
from geodet.labels.dataset import Scene
from geodet.labels.gis import labelled_plots, read_gis
from geodet.labels.images import Reading
from geodet.labels.recipe import Entry
from geodet.labels.voc import read_voc
from geodet.labels.yolo import read_yolo
from geodet.sources.finding import find_sources
from geodet.sources.folders import visible_files
from geodet.sources.source import Source
from geodet.vector.reading import split_layer


def read_scenes(entry: Entry, reading: Reading) -> list[Scene]:
    """Every image of the entry with its labels, under the names that those give their classes."""
    data, labels = entry.data, entry.labels
    for given in (data, labels):
        if isinstance(given, Path) and not split_layer(given)[0].exists():
            raise InputError(f"{given} does not exist.")
    if isinstance(data, Path) and isinstance(labels, Path | None):
        scenes = _read_files(data, labels, reading)
        if scenes is not None:
            return scenes
    if labels is None:
        message = f"{entry.name} needs its labels. Give the layer of outlines as $labels."
        raise InputError(message, "labels")

    found = [data] if isinstance(data, Source) else find_sources(data, reading.options)
    sources = [each for each in found if isinstance(each, Source)]
    scenes = read_gis(sources, labels, entry.class_field, reading.problems)
    if entry.aoi is not None:
        return scenes
    plots = [(scene, labelled_plots(scene)) for scene in scenes if scene.labels]
    return [scene if plot is None else scene.inside(plot) for scene, plot in plots]


def _read_files(path: Path, labels: Path | None, reading: Reading) -> list[Scene] | None:
    """Labels that are kept image by image; None if these are not."""
    if labels is None and path.is_file():
        if path.suffix.lower() in (".yaml", ".yml"):
            return read_yolo(path, None, reading)
        if path.suffix.lower() not in (".json", ".xml"):
            return None
        # COCO's own layout keeps its files in annotations/, beside the image folders.
        in_own_folder = path.parent.name.lower() == "annotations"
        path, labels = path.parent.parent if in_own_folder else path.parent, path

    files = visible_files(labels or path) if (labels or path).is_dir() else [labels or path]
    documents = ((file, read_json(file)) for file in files if file.suffix.lower() == ".json")
    root = path if path.is_dir() else path.parent
    if coco := [(file, document) for file, document in documents if is_coco(document)]:
        scenes = [s for file, document in coco for s in read_coco(file, document, root, reading)]
        return [scene for scene in scenes if path.is_dir() or scene.path.samefile(path)]
    xml = [file for file in files if file.suffix.lower() == ".xml" and ".aux." not in file.name]
    if xml and (scenes := read_voc(xml, root, reading)):
        return scenes
    if labels is None or labels.is_dir():
        return read_yolo(path, labels, reading)
    return None
