"""Zipped exports, unpacked into a temporary folder that lasts as long as the process."""

import atexit
import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from geodet.errors import InputError, reason
from geodet.labels.dataset import Problem
from geodet.labels.images import Reading
from geodet.sources.folders import images_under

MAX_BYTES = 50 * 10**9
MAX_FILES = 500_000
_PREFIX = "geodet-unzipped-"
_LAYER_SUFFIXES = (".shp", ".gpkg", ".geojson", ".fgb", ".kml", ".gdbtable")
_ZIP_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def archive_at(path: Path) -> Path | None:
    """The zip that `path` is, or that a folder holds in place of images."""
    if not path.is_dir():
        return path if is_zip(path) else None
    archives = sorted(path.glob("[!.]*.[zZ][iI][pP]"))
    if not archives or images_under(path):
        return None
    if len(archives) > 1:
        raise InputError(f"{path} holds {len(archives)} zip files. Name one, or unzip them.")
    return archives[0]


def holds_layer(archive: Path) -> bool:
    """Whether it is a zipped GIS layer, which is read as it is."""
    with suppress(*_ZIP_ERRORS), zipfile.ZipFile(archive) as opened:  # unpacking will say why not
        return any(name.lower().endswith(_LAYER_SUFFIXES) for name in opened.namelist())
    return False


@contextmanager
def unzipping(reading: Reading) -> Iterator[Callable[[Path], Path]]:
    """Gives `unpacked`. The block's errors and problems name each zip in place of its folder."""
    archives: dict[Path, Path] = {}

    def unzip(archive: Path) -> Path:
        archives[folder := unpacked(archive)] = archive
        reading.files.append(archive)
        return folder

    def renamed(text: str) -> str:
        for folder, archive in archives.items():
            text = text.replace(str(folder), str(archive))
        return text

    try:
        yield unzip
    except InputError as error:
        if not archives:
            raise
        raise InputError(renamed(error.template), *error.options) from error
    reading.problems[:] = [Problem(*map(renamed, problem)) for problem in reading.problems]


def unpacked(archive: Path) -> Path:
    """The folder of its files. Raises an `InputError` if it is damaged or too large."""
    try:
        status = archive.stat()
        return _unpack(archive.resolve(), status.st_size, status.st_mtime_ns)
    except InputError:
        raise
    except _ZIP_ERRORS as error:
        cause = "it needs a password" if "password" in str(error) else reason(error)
        raise InputError(f"Cannot unzip {archive}: {cause}.") from error


@cache
def _unpack(archive: Path, _size: int, changed_ns: int) -> Path:
    with zipfile.ZipFile(archive) as opened:
        _remove_abandoned()
        _check_size(archive, opened.infolist())
        folder = _temporary_folder() / archive.stem.strip(". ")
        folder.mkdir(exist_ok=True)
        for member in opened.infolist():
            member.filename = member.filename.replace("\\", "/")  # as some Windows tools write it
            # `extract` keeps every name inside the folder, and makes no links.
            file = opened.extract(member, folder)
            # A killed training run resumes only if its images have the same times.
            os.utime(file, ns=(changed_ns, changed_ns))
    while True:  # a zipped folder has that folder at its top
        entries = [each for each in folder.glob("[!.]*") if each.name != "__MACOSX"]
        if len(entries) != 1 or not entries[0].is_dir():
            return folder
        folder = entries[0]


def _check_size(archive: Path, members: list[zipfile.ZipInfo]) -> None:
    size = sum(member.file_size for member in members)  # zipfile reads no more than is declared
    if size > MAX_BYTES or len(members) > MAX_FILES:
        limit = f"{MAX_BYTES / 1e9:g} GB or {MAX_FILES:,} files"
        raise InputError(f"{archive} holds more than the limit of {limit}. Unzip it yourself.")
    if size > shutil.disk_usage(place := tempfile.gettempdir()).free:
        raise InputError(
            f"{archive} unzips to {size / 1e9:.1f} GB, which {place} has no room for. "
            "Unzip it elsewhere, and give that folder."
        )


def _temporary_folder() -> Path:
    """A new folder that is removed at exit or, if the process is killed, by a later one."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(_lock(folder).close)  # runs first, as Windows removes no open file
    (folder / "files").mkdir()
    return folder / "files"


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError, sqlite3.Error):  # in use, or another user's
            if not folder.is_symlink() and (folder / "files").is_dir():
                _lock(folder).close()
                shutil.rmtree(folder)


def _lock(folder: Path) -> sqlite3.Connection:
    """SQLite's lock works on every system, and ends with its process."""
    connection = sqlite3.connect(folder / "lock", timeout=0, check_same_thread=False)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
