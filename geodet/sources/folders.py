"""Walking users' folders."""

import os
from pathlib import Path

# VRTs and GeoPackages in a folder mostly repeat the files beside them, or hold vectors.
IMAGE_SUFFIXES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".webp", ".bmp", ".mbtiles")


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, sorted, but for hidden ones and macOS's `._*` twins."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def images_under(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
