"""Writing a file so that it is either whole or not there, and no other file changes."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from geodet.errors import OutputError, reason

# What GDAL reads with a raster or a vector file of the same stem.
_SIDECARS = (
    *(".wld", ".tfw", ".tifw", ".jgw", ".jpgw", ".pgw", ".pngw", ".j2w", ".bpw", ".rpb"),
    *(".aux", ".aux.xml", ".ovr", ".msk", ".prj", ".shx", ".dbf", ".cpg", ".csvt"),
)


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
        elif stat.S_ISDIR(mode):
            os.scandir(path).close()
        else:
            return "is a pipe or device, not a file. Save its content to a file first"
    except FileNotFoundError:
        return "does not exist"
    except OSError as error:
        return f"cannot be read: {reason(error)}"
    return None


def check_target(path: Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Raise `OutputError`, before any work is done, if `path` could not or must not be written."""
    with output_errors(path):
        if not path.parent.is_dir():
            raise OutputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if not os.access(path.parent, os.W_OK):
            raise OutputError(f"Cannot write {path}: the folder {path.parent} is read-only.")
        try:
            mode = path.stat().st_mode
        except FileNotFoundError:
            return
    if not stat.S_ISREG(mode):
        kind = "a folder" if stat.S_ISDIR(mode) else "a pipe or a device"
        raise OutputError(f"Cannot write {path}: it is {kind}. Give a file name.")
    for given in map(Path, inputs):
        if same_file(path, given):
            raise OutputError(f"{path} is also an input. Write to another file.")
        if _is_sidecar(path, given):
            raise OutputError(f"{path} belongs to the input {given}. Write to another file.")
    if not overwrite:
        raise _exists_error(path)


@contextmanager
def output_errors(path: Path) -> Iterator[None]:
    """Turn the system's errors into an `OutputError` that names `path`."""
    try:
        yield
    except OutputError:
        raise
    except FileExistsError as error:
        raise _exists_error(path) from error
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {reason(error)}.") from error


def same_file(one: Path, other: Path) -> bool:
    """False too if either is missing or out of reach."""
    try:
        return one.samefile(other)
    except OSError:
        return False


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A path to write to, which becomes `path` only if the block succeeds.

    Without `overwrite`, a file that has appeared at `path` is kept, and `OutputError` is raised.
    """
    with draft_of(path) as draft:
        yield draft
        publish(draft, path.resolve(), overwrite)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A path with the same name in a hidden folder beside `path`, removed on leaving."""
    with output_errors(path):
        folder = hidden_folder(path.resolve().parent, "draft")
        try:
            yield folder / path.name
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def hidden_folder(parent: Path, purpose: str) -> Path:
    """Make a folder whose files inherit the permissions of `parent`.

    Not `mkdtemp`: on Windows its folder has an owner-only ACL, which files keep when moved out.
    """
    folder = parent / f".geodet-{purpose}-{os.urandom(6).hex()}"
    folder.mkdir()
    return folder


def publish(draft: Path, path: Path, overwrite: bool) -> None:
    """Move a finished draft into place. Without `overwrite`, raise if `path` is taken."""
    if overwrite:
        _sync(draft)
        draft.replace(path)
    elif not link_new(draft, path):
        path.touch(exist_ok=False)  # claims the name where there are no hard links, as on exFAT
        try:
            draft.replace(path)
        except BaseException:
            path.unlink()
            raise


def link_new(draft: Path, path: Path) -> bool:
    """Give a finished draft the name `path`, in one step that replaces nothing.

    Returns False if the name is taken, or if the file system has no hard links.
    """
    _sync(draft)
    try:
        path.hardlink_to(draft)
    except OSError:
        return False
    return True


def _sync(draft: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())


def _is_sidecar(path: Path, main: Path) -> bool:
    suffix = next((each for each in _SIDECARS if path.name.lower().endswith(each)), None)
    if suffix is None:
        return False
    suffix = path.name[-len(suffix) :]
    return any(same_file(path, main.parent / (base + suffix)) for base in (main.stem, main.name))


def _exists_error(path: Path) -> OutputError:
    return OutputError(f"{path} already exists. Pass $overwrite to replace it.", "overwrite")
