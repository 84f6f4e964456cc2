"""Walking users' folders."""

import os
from collections.abc import Callable
from pathlib import Path

from geodet.errors import InputError
from geodet.files import why_unreadable

IMAGE_SUFFIXES = (
    *(".tif", ".tiff", ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp"),
    *(".jp2", ".j2k", ".img", ".ntf", ".bil", ".bsq", ".mbtiles"),
)
# Hidden files, macOS's `._*` twins, and what systems keep at the top of a card or disk.
_NOT_THE_USERS = (".", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def _refuse(path: Path) -> None:
    raise InputError(f"{path} {why_unreadable(path)}.")


def visible_files(folder: Path, unreadable: Callable[[Path], object] = _refuse) -> list[Path]:
    """Every file below a folder, sorted, but for hidden ones. Links are followed.

    `unreadable` is called for each folder that cannot be listed, and each link to a missing one.
    By default that raises an `InputError`.
    """
    found, real = [], folder.resolve()
    seen = {real, *real.parents}  # a link back up would bring in the neighbours, for ever
    walk = os.walk(folder, followlinks=True, onerror=lambda error: unreadable(Path(error.filename)))
    for parent, folders, names in walk:
        wanted = [name for name in sorted(folders) if not name.startswith(_NOT_THE_USERS)]
        folders.clear()
        for name in wanted:
            if (real := Path(parent, name).resolve()) not in seen:
                seen.add(real)
                folders.append(name)
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if path.suffix or os.path.exists(path):  # noqa: PTH110  (`Path`'s may raise)
                found.append(path)
            else:
                unreadable(path)
    return sorted(found)


def images_under(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
