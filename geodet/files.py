"""Writing a file so that it is either whole or not there."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from geodet.errors import OutputError, reason


def paths_among(*given: object) -> list[str | Path]:
    """Those of some inputs that are files, not objects from Python."""
    return [each for each in given if isinstance(each, str | Path)]


def why_unreadable(path: Path) -> str | None:
    """What keeps a path from being read, as the rest of a sentence about it, or None.

    Ask before opening it: opening a named pipe waits for a writer that may never come.
    """
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            path.open("rb").close()
        elif not stat.S_ISDIR(mode):
            return "is a pipe or device, not a file. Save its content to a file first"
    except FileNotFoundError:
        return "does not exist"
    except OSError as error:
        return f"cannot be read: {reason(error)}"
    return None


def check_target(path: Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done, a file that could not or must not be written."""
    if not path.parent.is_dir():
        raise OutputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.is_dir():
        raise OutputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not os.access(path.parent, os.W_OK):
        raise OutputError(f"Cannot write {path}: the folder {path.parent} is read-only.")
    if not path.exists():
        return
    if any(Path(given).exists() and path.samefile(given) for given in inputs):
        raise OutputError(f"{path} is also an input. Write to another file.")
    if not overwrite:
        raise OutputError(f"{path} already exists. Pass $overwrite to replace it.", "overwrite")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A path with the same name in a hidden folder beside `path`, removed on leaving."""
    try:
        with tempfile.TemporaryDirectory(prefix=".geodet-draft-", dir=path.parent) as folder:
            yield Path(folder, path.name)
    except OutputError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {reason(error)}.") from error


def publish(draft: Path, path: Path) -> None:
    """Move a finished draft into place, once its bytes are on the disk."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    draft.replace(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` only if the block succeeds."""
    with draft_of(path.resolve()) as draft:
        yield draft
        publish(draft, path)
