"""Walking users' folders."""

import os
from pathlib import Path


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, sorted, but for hidden ones and macOS's `._*` twins."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)
