"""Recognising the format of a data set's labels, and handing it to its reader.

To add a format, write a module with its two functions and give it a line in `FORMATS`.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from geodet.errors import InputError
from geodet.labels.archives import archive_at, holds_layer, is_zip, unzipping
from geodet.labels.coco import is_coco, read_coco
from geodet.labels.cvat import is_cvat, read_cvat
from geodet.labels.dataset import Scene
from geodet.labels.deepforest import is_deepforest, read_deepforest
from geodet.labels.documents import Document
from geodet.labels.dota import is_dota, read_dota
from geodet.labels.export import Export
from geodet.labels.gis import labelled_plots, read_gis
from geodet.labels.images import Reading
from geodet.labels.labelme import is_labelme, read_labelme
from geodet.labels.recipe import Entry
from geodet.labels.refused import refuse_known
from geodet.labels.voc import is_voc, read_voc
from geodet.labels.yolo import is_yolo, read_yolo
from geodet.sources.finding import find_sources
from geodet.sources.folders import visible_files
from geodet.sources.source import Source
from geodet.vector.reading import split_layer


class Format(NamedTuple):
    name: str
    recognises: Callable[[Document], bool]
    read: Callable[[list[Document], Export], list[Scene]]
    """Takes the files that were recognised."""


FORMATS = (
    Format("COCO", is_coco, read_coco),
    Format("CVAT", is_cvat, read_cvat),
    Format("Pascal VOC", is_voc, read_voc),
    Format("labelme", is_labelme, read_labelme),
    Format("YOLO", is_yolo, read_yolo),
    Format("DOTA", is_dota, read_dota),
    Format("DeepForest", is_deepforest, read_deepforest),
)
"""Of a folder with several, the first is read."""

_LABEL_SUFFIXES = (".json", ".xml", ".csv", ".txt", ".tfrecord", ".tfrecords", ".record")
_LABEL_FOLDERS = ("annotations", "labels", "labeltxt")


def read_scenes(entry: Entry, reading: Reading) -> list[Scene]:
    """Every image of the entry with its labels, under the names that those give their classes."""
    data, labels = entry.data, entry.labels
    for given in (data, labels):
        if isinstance(given, Path) and not split_layer(given)[0].exists():
            raise InputError(f"{given} does not exist.")
    with unzipping(reading) as unzip:
        if isinstance(data, Path) and (archive := archive_at(data)):
            data = unzip(archive)
        if isinstance(labels, Path) and is_zip(labels) and not holds_layer(labels):
            labels = unzip(labels)
        if isinstance(data, Path) and isinstance(labels, Path | None):
            scenes = _read_files(data, labels, entry.class_field, reading)
            if scenes is not None:
                return scenes
        return _read_layer(replace(entry, data=data, labels=labels), reading)


def _read_layer(entry: Entry, reading: Reading) -> list[Scene]:
    data, labels = entry.data, entry.labels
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


def _read_files(
    data: Path, labels: Path | None, class_field: str | None, reading: Reading
) -> list[Scene] | None:
    """Labels that are kept image by image; None if these are not."""
    if (export := _export(data, labels, class_field, reading)) is None:
        return None
    scenes = _read_export(export)
    if scenes is None and labels is None:
        names = ", ".join(each.name for each in FORMATS)
        raise InputError(
            f"{data} is in none of the formats that geodet reads: {names}. "
            "If it is a GIS layer, give the raster, and the layer as $labels.",
            "labels",
        )
    if scenes is None or labels is None or data.is_dir():
        return scenes
    if own := [scene for scene in scenes if scene.path.samefile(data)]:
        return own
    raise InputError(f"{labels} has no labels for {data}.")


def _export(
    data: Path, labels: Path | None, class_field: str | None, reading: Reading
) -> Export | None:
    """The files that may hold labels image by image; None if `data` is just a raster."""
    root, config = data if data.is_dir() else data.parent, None
    if labels is None and data.is_file():
        if data.suffix.lower() in (".yaml", ".yml"):
            config = data
        elif data.suffix.lower() in _LABEL_SUFFIXES:
            labels = data
            if root.resolve().name.lower() in _LABEL_FOLDERS:  # beside the folders of images
                root = root.parent if root.name else root.resolve().parent
        else:
            return None
    place = labels or root
    files = visible_files(place) if place.is_dir() else [place]
    if config:
        files = [file for file in files if file.suffix.lower() == ".txt"]
    documents = [Document(file) for file in files if file.is_file()]
    return Export(root, documents, reading, labels, config, class_field)


def _read_export(export: Export) -> list[Scene] | None:
    """None if the labels are a file in no format of this kind, and so may be a GIS layer."""
    found = [
        (each, documents)
        for each in FORMATS
        if (documents := list(filter(each.recognises, export.documents)))
    ]
    if not found:
        refuse_known(export.documents)
        if export.labels and not export.labels.is_dir():
            return None
        return read_yolo([], export)  # its files may lie beside the root, or be malformed

    (chosen, documents), *others = found
    export.reading.files.extend(each.path for _, own in found for each in own)
    scenes = chosen.read(documents, export)
    if not scenes:
        raise InputError(
            f"None of the images that the {chosen.name} labels describe is under {export.root}. "
            "Give the folder of images, and the labels as $labels.",
            "labels",
        )
    for other, unread in others:
        what = f"{other.name} labels such as this are not read, as there are {chosen.name} labels"
        export.reading.note(unread[0].path, what)
    return scenes
