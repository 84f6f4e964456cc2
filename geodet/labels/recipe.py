"""A recipe: a TOML list of labelled sources, with what to say about the model made from them."""

import os
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from geodet.arguments import suggestion
from geodet.errors import InputError, UsageError
from geodet.labels.dataset import SPLITS, ModelNotes, TrainingNotes, split_named
from geodet.labels.images import read_text
from geodet.sources.source import ReadOptions, Source
from geodet.vector.reading import LayerLike

_NUMBER = int | float
_SOURCE_KEYS: dict[str, Any] = {
    "path": str,
    "labels": str,
    "aoi": str,
    "class_field": str,
    "split": str,
    "gsd_cm": _NUMBER,
    "bands": str | list,
    "source_crs": str,
    "weight": _NUMBER,
    "classes": dict | list,
    "exclude": str | list,
}
_TRAINING_KEYS = {"gsd_cm": _NUMBER, "steps": int, "score_on": list}
_MODEL_KEYS = {"description": str, "credits": list, "known_failures": list, "classes": dict}
_CLASS_KEYS = {
    "definition": str,
    "by_default": bool,
    "round": bool,
    "aliases": list,
    "covers": list,
}
_VECTOR_SUFFIXES = (".gpkg", ".geojson", ".shp", ".fgb", ".kml")


@dataclass(frozen=True)
class Entry:
    """Imagery with its labels: a `[[source]]` of a recipe, or the options of a command."""

    data: Path | Source
    """A file or folder, or pixels from Python."""
    reading: ReadOptions
    labels: LayerLike | None = None
    aoi: LayerLike | None = None
    class_field: str | None = None
    classes: dict[str, str] | None = None
    """From the names in the labels to the model's. It also says which classes are labelled."""
    excluded_images: list[str] = field(default_factory=list)
    """Patterns of names."""
    excluded_areas: list[Path] = field(default_factory=list)
    split: str | None = None
    weight: float = 1.0

    @property
    def name(self) -> str:
        return self.data.name if isinstance(self.data, Source) else str(self.data)


@dataclass(frozen=True)
class Recipe:
    entries: list[Entry]
    model: ModelNotes = field(default_factory=ModelNotes)
    training: TrainingNotes = field(default_factory=TrainingNotes)


def read_recipe(path: Path, reading: ReadOptions) -> Recipe:
    """`reading` serves for what a source does not say itself."""
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    sources = tables.pop("source", None) or tables.pop("sources", None)
    if not isinstance(sources, list) or not all(isinstance(each, dict) for each in sources):
        raise InputError(f"{path} lists no data. Start each data set with a line [[source]].")
    _check(tables, {"model": dict, "training": dict}, str(path))
    model, training = tables.get("model", {}), tables.get("training", {})
    _check(model, _MODEL_KEYS, f"{path}, [model]")
    _check(
        about := model.get("classes", {}), dict.fromkeys(about, dict), f"{path}, [model.classes]"
    )
    for name, table in about.items():
        _check(table, _CLASS_KEYS, f"{path}, [model.classes.{name}]")
    _check(training, _TRAINING_KEYS, where := f"{path}, [training]")
    score_on = [_resolve(str(each), path.parent, where) for each in training.pop("score_on", [])]
    entries = [
        _entry(table, reading, path.parent, f"{path}, source {number}")
        for number, table in enumerate(sources, 1)
    ]
    return Recipe(entries, ModelNotes(**model), TrainingNotes(**training, score_on=score_on))


def _entry(table: dict[str, Any], reading: ReadOptions, base: Path, where: str) -> Entry:
    _check(table, _SOURCE_KEYS, where)
    if "path" not in table:
        raise InputError(f"{where} has no path.")
    paths = {key: _resolve(table[key], base, where) for key in table.keys() & {"labels", "aoi"}}
    split = table.get("split")
    if split is not None and (split := split_named(split)) is None:
        raise InputError(f"{where}: split must be one of {', '.join(SPLITS)}.")
    classes = table.get("classes")
    if isinstance(classes, list):
        classes = dict(zip(map(str, classes), classes, strict=True))
    if classes == {}:
        raise InputError(f"{where}: classes is empty. Name those that it labels, or leave it out.")
    exclude = table.get("exclude", [])
    exclude = [exclude] if isinstance(exclude, str) else list(map(str, exclude))
    areas = [each for each in exclude if each.lower().endswith(_VECTOR_SUFFIXES)]
    return Entry(
        _resolve(table["path"], base, where),
        _reading(table, reading, where),
        labels=paths.get("labels"),
        aoi=paths.get("aoi"),
        class_field=table.get("class_field"),
        classes=classes and {old: str(new) for old, new in classes.items()},
        excluded_images=[each for each in exclude if each not in areas],
        excluded_areas=[_resolve(each, base, where) for each in areas],
        split=split,
        weight=table.get("weight", 1.0),
    )


def _reading(table: dict[str, Any], default: ReadOptions, where: str) -> ReadOptions:
    try:
        own = ReadOptions.parse(
            **{key: table.get(key) for key in ("bands", "source_crs", "gsd_cm")}
        )
    except UsageError as error:
        raise InputError(f"{where}: {error}") from error
    return replace(default, **{key: value for key, value in vars(own).items() if value is not None})


def _check(table: dict[str, Any], kinds: dict[str, Any], where: str) -> None:
    for key, value in table.items():
        if key not in kinds:
            raise InputError(f"{where}: unknown key {key!r}. {suggestion(key, kinds)}")
        if not isinstance(value, kinds[key]) or (type(value) in (int, float) and not value > 0):
            raise InputError(f"{where}: {key} cannot be {value!r}.")


def _resolve(text: str, base: Path, where: str) -> Path:
    """A recipe's path, with `~` and environment variables filled in."""
    expanded = os.path.expandvars(text)
    path = base / Path(expanded).expanduser()
    if "$" in expanded and not path.exists():
        raise InputError(f"{where}: {text} uses an environment variable that is not set.")
    return path
