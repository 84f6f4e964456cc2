"""YOLO: a text file an image, with a normalised box or polygon a line."""

from collections import Counter
from pathlib import Path

from geodet.errors import InputError
from geodet.labels.dataset import Scene
from geodet.labels.documents import Document, is_number
from geodet.labels.export import Export
from geodet.labels.images import LabelCollector, split_of
from geodet.labels.yolo_config import class_names, listed_images, read_config
from geodet.labels.yolo_rows import MAX_COORDINATE, Row, read_rows, shapes_of


def is_yolo(document: Document) -> bool:
    fields = "".join(document.head(".txt")[:1]).split()[:5]
    if len(fields) < 5 or not all(map(is_number, fields)):
        return False
    return max(map(float, fields[1:])) <= MAX_COORDINATE


def read_yolo(documents: list[Document], export: Export) -> list[Scene]:
    """`documents` may be none of the label files, as those can lie beside the root."""
    root, reading = export.root, export.reading
    config_path, config = read_config(export)
    splits: dict[Path, str | None] = {}
    if config_path and config_path.parent == root:
        splits = dict(listed_images(config_path, config, reading))
    splits = splits or {image: split_of(image, root) for image in export.images}
    files = _label_files(splits, documents, export)
    if not any(files.values()):
        message = f"Found no labels for the images of {root}. Point to them with $labels."
        raise InputError(message, "labels")
    reading.files.extend(filter(None, files.values()))

    folders = [export.labels, root, root / "images", root.parent]
    folders += dict.fromkeys(file.parent for file in files.values() if file)
    names = class_names(config, list(filter(None, folders)), reading)
    class_ids = {str(index): name for index, name in (names or {}).items()}
    rows = {image: read_rows(file) if file else [] for image, file in files.items()}
    every_row = [row for own in rows.values() for row in own]
    shapes = iter(shapes_of(every_row, "kpt_shape" in config, reading))
    scenes = []
    for image, own in rows.items():
        collector = LabelCollector(image, reading)
        for row in own:
            collector.add(row.where, _class_name(row, names), next(shapes) * collector.size)
        scenes.append(collector.scene(splits.get(image), class_ids=class_ids))
    return scenes


def _class_name(row: Row, names: dict[int, str] | None) -> str:
    index = row.class_id
    if not index.is_integer() or index < 0 or (names is not None and index not in names):
        known = f" Its names cover 0 to {max(names)}." if names else ""
        raise InputError(f"{row.where}: {index:g} is not a class of this data set.{known}")
    return names[int(index)] if names else f"class {index:.0f}"


def _label_files(
    splits: dict[Path, str | None], documents: list[Document], export: Export
) -> dict[Path, Path | None]:
    """The images to use, each with its label file, or with None if it holds no objects."""
    images = list(dict.fromkeys([*splits, *export.images]))
    files, nearby = _pair(images, export.labels)
    strays = {each.path.absolute() for each in documents} - {*files.values()}
    if export.labels:  # its folders need not mirror those of the images
        files |= _pair_by_name([image for image in images if image not in files], strays)
        if export.labels.is_file():  # which says nothing of other images
            return dict(files)
    unlabelled = [image for image in splits if image not in files]
    # Elsewhere, a file that is named like a labelled image is a copy or a prediction.
    copies = {image.stem for image in files} - {image.stem for image in unlabelled}
    unused = {*nearby, *(file for file in strays if file.stem not in copies)} - {*files.values()}
    orphans = sorted(file for file in unused if is_yolo(Document(file)))
    export.reading.files.extend(orphans)
    for file in orphans:
        export.reading.note(file, "no image goes with this label file; left out")
    doubtful = _may_own(unlabelled, orphans, export.root)
    for image in sorted(doubtful):
        export.reading.note(image, "has no label file, and a stray one may be its own; left out")
    return {image: files.get(image) for image in splits if image not in doubtful}


def _may_own(images: list[Path], orphans: list[Path], root: Path) -> set[Path]:
    """Those of some unlabelled images that may have left a label file behind.

    Were one renamed within its split, or moved to another, its objects would teach background.
    """
    if not orphans:
        return set()
    top, stems = root.absolute(), {file.stem for file in orphans}
    splits = {split_of(file, top) if file.is_relative_to(top) else None for file in orphans}
    return {
        image
        for image in images
        if None in splits or split_of(image, root) in (None, *splits) or image.stem in stems
    }


def _pair(images: list[Path], labels: Path | None) -> tuple[dict[Path, Path], list[Path]]:
    """The label file of each image that has one, and all text files where those are kept."""
    places = {folder: _label_folders(folder, labels) for folder in {each.parent for each in images}}
    texts = {
        folder: {file.stem: file for file in folder.glob("[!.]*.[tT][xX][tT]")}
        for folder in {each for folders in places.values() for each in folders}
    }
    files = {}
    for image in images:
        for folder in places[image.parent]:
            if image.stem in texts[folder]:
                files[image] = texts[folder][image.stem]
                break
    return files, [file for own in texts.values() for file in own.values()]


def _pair_by_name(images: list[Path], files: set[Path]) -> dict[Path, Path]:
    """Images and label files whose name only they have."""
    texts, pictures = (Counter(path.stem for path in paths) for paths in (files, images))
    by_stem = {file.stem: file for file in files if texts[file.stem] == pictures[file.stem] == 1}
    return {image: by_stem[image.stem] for image in images if image.stem in by_stem}


def _label_folders(folder: Path, labels: Path | None) -> list[Path]:
    """Where a folder's images have their labels: `labels` in place of `images`, or beside them."""
    folders = [(labels or folder).absolute()]
    parts = folder.absolute().parts
    for depth in reversed(range(len(parts))):
        if parts[depth].lower() == "images":
            mirror = labels or Path(*parts[:depth], "labels")
            return [mirror.joinpath(*parts[depth + 1 :]).absolute(), *folders]
    return folders
