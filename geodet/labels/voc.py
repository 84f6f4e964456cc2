"""Pascal VOC: an XML file an image. Also its rotated variants, and ArcGIS's class values."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from geodet.arrays import Floats
from geodet.boxes import Boxes
from geodet.errors import InputError
from geodet.labels.dataset import Scene, split_named
from geodet.labels.documents import Document, read_json
from geodet.labels.export import Export
from geodet.labels.images import LabelCollector, Reading, read_text, split_of
from geodet.labels.shapes import as_points, turned_box

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_CORNER_X = re.compile(r"x(\d+|_(left|right)_(top|bottom))")
_CORNER_HOLDERS = ("robndbox", "rotated_bndbox", "polygon", "bndbox", ".")


def is_voc(document: Document) -> bool:
    """LabelMe's XML and FAIR1M's have the same root, and tags of their own."""
    top = document.xml
    return top.tag == "annotation" and not any(each.tag in ("imagesize", "objects") for each in top)


def read_voc(documents: list[Document], export: Export) -> list[Scene]:
    first = _first_pixel(documents)
    listed = {
        stem.strip(): split
        for file in sorted(export.root.glob("ImageSets/Main/*.txt"))
        if (split := split_named(file.stem))
        for stem in read_text(file).splitlines()
    }
    folders = {document.path.parent for document in documents}
    names = {folder: _arcgis_names(folder, export.reading) for folder in folders}

    scenes = []
    for document, image in export.paired(documents, lambda each: each.xml.findtext("filename", "")):
        file, top = document.path, document.xml
        collector = LabelCollector(image, export.reading)
        with document.read_as("Pascal VOC"):
            collector.declare_size(top.findtext("size/width"), top.findtext("size/height"))
            for number, item in enumerate(top.iterfind("object"), 1):
                where, name = f"{file}, object {number}", item.findtext("name", "").strip()
                if not name or (points := _points(file, item, first)) is None:
                    export.reading.note(where, "has no name or no box; dropped")
                    continue
                difficult = item.findtext("difficult", "").strip().lower() in ("1", "true")
                collector.add(where, names[file.parent].get(name, name), points, difficult)
        scenes.append(collector.scene(listed.get(file.stem) or split_of(image, export.root)))
    return scenes


def _first_pixel(documents: list[Document]) -> int:
    """The format counts from 1, but many tools from 0. A 0 gives them away, as do CVAT's tags."""
    for document in documents:
        if document.xml.find("object/attributes/attribute") is not None:
            return 0
        for box in document.xml.iterfind("object/bndbox[xmin]"):
            if min(_numbers(document.path, box, "xmin", "ymin")) < 1:
                return 0
    return 1


def _points(file: Path, item: Element, first: int) -> Floats | None:
    """The most exact shape that an object has."""
    if (rotated := item.find("robndbox[cx]")) is not None:  # roLabelImg: radians, clockwise
        x, y, width, height, radians = _numbers(file, rotated, "cx", "cy", "w", "h", "angle")
        return as_points(Boxes.from_centres((x, y), (width, height), radians).corners)
    for holder in (each for tag in _CORNER_HOLDERS for each in item.iterfind(tag)):
        if len(corners := _corners(file, holder)) >= 2:
            return as_points(corners)
    if (box := item.find("bndbox")) is None:
        return None
    for parent in (box, item):
        for tag in ("angle", "rotation", "theta"):
            if parent.findtext(tag, "").strip() and _numbers(file, parent, tag) != [0]:
                raise InputError(
                    f"{file}: tools disagree on the unit and direction of a <bndbox>'s <{tag}>. "
                    "Export rotated boxes as <robndbox>, YOLO OBB or DOTA."
                )
    left, upper, right, lower = _numbers(file, box, *_EDGES)
    degrees = item.findtext("attributes/attribute[name='rotation']/value")  # CVAT's
    return turned_box((left - first, upper - first, right, lower), float(degrees or 0))


def _corners(file: Path, holder: Element) -> list[list[float]]:
    """From tags such as `<x1>` and `<y1>`, or from points that each have an `<x>` and a `<y>`."""
    named = [each.tag for each in holder if _CORNER_X.fullmatch(each.tag)]
    if named:
        return [_numbers(file, holder, tag, f"y{tag[1:]}") for tag in named]
    return [_numbers(file, each, "x", "y") for each in holder if each.tag in ("pt", "point")]


def _arcgis_names(folder: Path, reading: Reading) -> dict[str, str]:
    """ArcGIS writes class values for names, and lists the names in an `.emd` file."""
    for file in (*sorted(folder.glob("*.emd")), *sorted(folder.resolve().parent.glob("*.emd"))):
        reading.files.append(file)
        with Document(file).read_as("EMD"):
            classes = read_json(file).get("Classes", [])
            return {str(each["Value"]): str(each["Name"] or each["Value"]) for each in classes}
    return {}


def _numbers(file: Path, parent: Element, *tags: str) -> list[float]:
    numbers = []
    for tag in tags:
        text = parent.findtext(tag, "")
        try:
            numbers.append(float(text))
        except ValueError:
            raise InputError(f"{file}: <{tag}> holds {text!r}, which is not a number.") from None
    return numbers
