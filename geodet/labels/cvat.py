"""CVAT for images: one XML file, with each image's shapes."""

from pathlib import Path
from xml.etree.ElementTree import Element

from geodet.arrays import Floats
from geodet.labels.dataset import Scene, split_named
from geodet.labels.documents import Document
from geodet.labels.export import Export
from geodet.labels.images import LabelCollector
from geodet.labels.shapes import around_runs, as_points, ellipse, turned_box


def is_cvat(document: Document) -> bool:
    return document.xml.tag == "annotations" and document.xml.find("image") is not None


def read_cvat(documents: list[Document], export: Export) -> list[Scene]:
    scenes: list[Scene] = []
    for document in documents:
        if document.xml.find("track") is not None:
            export.reading.note(document.path, "its tracks are not read; export CVAT for images")
        with document.read_as("CVAT XML"):
            entries = document.xml.findall("image")
            images = export.listed_images(document.path, map(_image_name, entries))
            for entry in entries:
                if image := images.get(_image_name(entry)):
                    scenes.append(_scene(entry, image, document, export))
    return scenes


def _image_name(entry: Element) -> str:
    """A project's export keeps the images of each subset in a folder of that name."""
    return "/".join(filter(None, (entry.get("subset"), entry.attrib["name"])))


def _scene(entry: Element, image: Path, document: Document, export: Export) -> Scene:
    collector = LabelCollector(image, export.reading)
    collector.declare_size(entry.get("width"), entry.get("height"))
    for number, shape in enumerate(entry, 1):
        where = f"{document.path}, {image.name}, shape {number}"
        if (points := _points(shape)) is not None:
            collector.add(where, shape.attrib["label"], points)
        elif shape.tag != "tag":  # which describes the whole image
            export.reading.note(where, f"<{shape.tag}> outlines no area; dropped")
    subset = split_named(entry.get("subset", ""))
    return collector.scene(subset or export.split(document.path, image))


def _points(shape: Element) -> Floats | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    degrees = float(shape.get("rotation") or 0)
    match shape.tag:
        case "box":
            return turned_box(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
        case "polygon":
            return as_points(shape.attrib["points"].replace(";", ",").split(","))
        case "ellipse":
            return ellipse(numbers("cx", "cy"), numbers("rx", "ry"), degrees)
        case "mask":
            runs = [int(run) for run in shape.attrib["rle"].split(",")]
            width, height = map(int, numbers("width", "height"))
            return around_runs(runs, width, height) + numbers("left", "top")
    return None
