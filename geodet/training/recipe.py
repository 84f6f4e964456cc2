"""A recipe's `[model]` and `[training]` tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from geodet.errors import InputError
from geodet.labels.dataset import Dataset
from geodet.labels.loading import load_dataset
from geodet.labels.sources import resolve
from geodet.models.card import Card

_SETTINGS = {"gsd_cm": int | float, "steps": int, "score_on": list}
_CARD_KEYS = {"description": str, "credits": list, "known_failures": list}
_CLASS_KEYS = {"definition": str, "by_default": bool}


def recipe_setting(dataset: Dataset, key: str) -> float | None:
    _check(dataset.training, _SETTINGS, "[training]")
    value: float | None = dataset.training.get(key)
    if value is not None and not value > 0:
        raise InputError(f"[training] {key} must be above 0, not {value}.")
    return value


def scoring_sets(dataset: Dataset, recipe: Path) -> list[Dataset]:
    """The further data that `score_on` lists, each named by its own description."""
    entries = dataset.training.get("score_on", [])
    sets = [load_dataset(resolve(str(entry), recipe.parent, "score_on")) for entry in entries]
    return [replace(each, name=each.card.get("description", each.name)) for each in sets]


def described(card: Card, table: dict[str, Any]) -> Card:
    """The card with what a recipe says about the model and its classes."""
    _check(table, {**_CARD_KEYS, "classes": dict}, "[model]")
    about = table.get("classes", {})
    _check(about, dict.fromkeys(card.names, dict), "[model.classes]")
    for name, entries in about.items():
        _check(entries, _CLASS_KEYS, f"[model.classes.{name}]")
    classes = [replace(info, **about.get(info.name, {})) for info in card.classes]
    return replace(card, **{**table, "classes": classes})


def _check(table: dict[str, Any], kinds: dict[str, Any], where: str) -> None:
    for key, value in table.items():
        if key not in kinds:
            raise InputError(f"{where} has an unknown key {key!r}. Known: {', '.join(kinds)}.")
        if not isinstance(value, kinds[key]):
            raise InputError(f"{where} {key} cannot be {value!r}.")
