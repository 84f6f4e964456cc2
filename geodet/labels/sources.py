"""Where labelled data comes from: one data set, or a TOML list of them."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from geodet.errors import InputError
from geodet.labels.dataset import SPLITS, split_named
from geodet.labels.images import read_text

_TYPES: dict[str, Any] = {
    "path": str,
    "labels": str,
    "aoi": str,
    "class_field": str,
    "split": str,
    "gsd_cm": int | float,
    "weight": int | float,
    "classes": dict | list,
    "exclude": str | list,
}


@dataclass(frozen=True)
class Source:
    path: Path
    labels: Path | None = None
    gsd_cm: float | None = None
    classes: dict[str, str] | None = None
    """From the names in the labels to the model's. It also says which classes are labelled."""
    aoi: Path | None = None
    exclude: list[str] = field(default_factory=list)
    """Patterns of image names, and vector files of areas, to leave out."""
    split: str | None = None
    weight: float = 1.0
    class_field: str | None = None
    base: Path = Path()
    """The folder that relative paths start from."""


def read_recipe(path: Path) -> tuple[list[Source], dict[str, Any]]:
    """The sources of a TOML file, and its other tables."""
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    entries = tables.pop("source", None) or tables.pop("sources", None)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path} lists no data. Start each data set with a line [[source]].")
    for name, table in tables.items():
        if name not in ("model", "training") or not isinstance(table, dict):
            raise InputError(f"{path}: {name!r} is none of [[source]], [model] and [training].")
    sources = [_source(e, path.parent, f"{path}, source {n}") for n, e in enumerate(entries, 1)]
    return sources, tables


def resolve(text: str, base: Path, where: str) -> Path:
    """A recipe's path, with `~` and environment variables filled in."""
    expanded = os.path.expandvars(text)
    path = base / Path(expanded).expanduser()
    if "$" in expanded and not path.exists():
        raise InputError(f"{where}: {text} uses an environment variable that is not set.")
    return path


def _source(entry: dict[str, Any], base: Path, where: str) -> Source:
    for key, value in entry.items():
        if key not in _TYPES:
            raise InputError(f"{where}: unknown key {key!r}. Known: {', '.join(_TYPES)}.")
        if not isinstance(value, _TYPES[key]) or (key in ("gsd_cm", "weight") and not value > 0):
            raise InputError(f"{where}: {key} cannot be {value!r}.")
    if "path" not in entry:
        raise InputError(f"{where} has no path.")
    for key in entry.keys() & {"path", "labels", "aoi"}:
        entry[key] = resolve(entry[key], base, where)
    if "split" in entry:
        if split_named(entry["split"]) is None:
            raise InputError(f"{where}: split must be one of {', '.join(SPLITS)}.")
        entry["split"] = split_named(entry["split"])
    if (classes := entry.get("classes")) is not None:
        pairs = classes.items() if isinstance(classes, dict) else zip(classes, classes, strict=True)
        entry["classes"] = {str(old): str(new) for old, new in pairs}
    if (exclude := entry.get("exclude")) is not None:
        entry["exclude"] = [exclude] if isinstance(exclude, str) else list(map(str, exclude))
    return Source(**entry, base=base)
