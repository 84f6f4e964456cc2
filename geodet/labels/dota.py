"""DOTA: a text file an image, with four corners in pixels, a class and a difficulty a line."""

import re

from geodet.errors import InputError
from geodet.labels.dataset import Scene
from geodet.labels.documents import Document, is_number
from geodet.labels.export import Export
from geodet.labels.images import LabelCollector, read_text, split_of

_HEADER = re.compile(r"\W*(imagesource|gsd|acquisition dates?)\W*:", re.IGNORECASE)
_GSD_M = re.compile(r"^\W*gsd\W*:\s*(\d*\.?\d+)\s*$", re.IGNORECASE | re.MULTILINE)


def is_dota(document: Document) -> bool:
    if not (lines := document.head(".txt")):
        return False
    if lines[0].lower().startswith("imagesource:"):
        return True
    fields = _fields(next((line for line in lines if not _HEADER.match(line)), ""))
    if len(fields) < 9 or not all(map(is_number, fields[:8])):
        return False
    return not is_number(fields[8]) or document.path.parent.name.lower().startswith("labeltxt")


def read_dota(documents: list[Document], export: Export) -> list[Scene]:
    # An empty file beside the others is an image with no objects, and a malformed one a fault.
    known, folders = set(documents), {document.path.parent for document in documents}
    documents = [
        each
        for each in export.documents
        if each in known
        or (
            each.suffix == ".txt"
            and each.path.parent in folders
            and export.has_image(each.path.stem)
        )
    ]
    pairs = export.paired(documents)
    texts = [read_text(document.path) for document, _ in pairs]
    scales = [_gsd_cm(text) for text in texts]
    all_have_scales = all(scales)  # training takes images of known scale, or of unknown, not both

    scenes = []
    for (document, image), text, gsd_cm in zip(pairs, texts, scales, strict=True):
        export.reading.files.append(document.path)
        collector = LabelCollector(image, export.reading, gsd_cm if all_have_scales else None)
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if line and not line.startswith("#") and not _HEADER.match(line):
                _add_row(collector, f"{document.path}:{number}", line)
        scenes.append(collector.scene(split_of(image, export.root)))
    return scenes


def _add_row(collector: LabelCollector, where: str, line: str) -> None:
    fields = _fields(line)
    corners, words = fields[:8], fields[8:]
    difficulty = words.pop() if len(words) > 1 and is_number(words[-1]) else "0"
    if not words or not all(map(is_number, corners)) or float(difficulty) not in (0, 1, 2):
        raise InputError(
            f"{where}: expected 8 coordinates, a class and a difficulty, not {line!r:.80}."
        )
    # 2 is what DOTA's own tiling gives to an object that a tile's edge cuts.
    collector.add(where, " ".join(words), corners, crowd=float(difficulty) > 0)


def _fields(line: str) -> list[str]:
    """The data set has spaces between them, and its description commas."""
    separator = "," if line.count(",") in (8, 9) else None
    return [field.strip() for field in line.split(separator)]


def _gsd_cm(text: str) -> float | None:
    header = _GSD_M.search(text)
    return 100 * float(header[1]) if header else None
