"""Pascal VOC: an XML file an image."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from geodet.errors import InputError, reason
from geodet.labels.dataset import Problem, Scene, split_named
from geodet.labels.images import LabelCollector, Reading, read_text, split_of
from geodet.sources.folders import images_under

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: list[Path], root: Path, reading: Reading) -> list[Scene]:
    """Empty if none of the XML files is a VOC annotation."""
    documents = {file: top for file in files if (top := _parse(file)).tag == "annotation"}
    # The format counts pixels from 1, but many tools count from 0. A 0 anywhere gives them away.
    starts = (
        _number(file, box, edge)
        for file, top in documents.items()
        for box in top.iterfind("object/bndbox")
        for edge in _EDGES[:2]
    )
    first = 1 if min(starts, default=1) >= 1 else 0
    by_stem = defaultdict(list)
    for image in images_under(root):
        by_stem[image.stem].append(image)
    listed = {
        stem: split
        for file in sorted(root.glob("ImageSets/Main/*.txt"))
        if (split := split_named(file.stem))
        for stem in read_text(file).split()
    }

    scenes = []
    for file, top in documents.items():
        named = PureWindowsPath(top.findtext("filename", "").strip()).stem
        matches = by_stem[file.stem] or by_stem[named]
        if len(matches) > 1:
            matches = [match for match in matches if split_of(match, root) == split_of(file, root)]
        if len(matches) != 1:
            reading.problems.append(Problem(str(file), "no single image of this name; left out"))
            continue
        collector = LabelCollector(matches[0], reading)
        if (size := top.find("size")) is not None and size.findtext("width", "").strip():
            collector.declare_size(_number(file, size, "width"), _number(file, size, "height"))
        for number, item in enumerate(top.iterfind("object"), 1):
            where, name, box = (
                f"{file}, object {number}",
                item.findtext("name"),
                item.find("bndbox"),
            )
            if box is None or not name:
                reading.problems.append(Problem(where, "has no name or no bndbox; dropped"))
                continue
            left, upper, right, lower = (_number(file, box, edge) for edge in _EDGES)
            difficult = item.findtext("difficult", "").strip().lower() in ("1", "true")
            collector.add(where, name, (left - first, upper - first, right, lower), difficult)
        scenes.append(collector.scene(listed.get(file.stem) or split_of(collector.path, root)))
    if documents and not scenes:
        raise InputError(f"None of the images that the VOC files describe is under {root}.")
    return scenes


def _parse(file: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, OSError, ValueError) as error:
        raise InputError(f"{file} is not valid XML: {reason(error)}.") from error


def _number(file: Path, parent: ElementTree.Element, tag: str) -> float:
    text = parent.findtext(tag, "")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{file}: <{tag}> holds {text!r}, which is not a number.") from None
