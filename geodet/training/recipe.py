"""A recipe's `[model]` and `[training]` tables."""

from dataclasses import replace
from typing import Any

from geodet.errors import InputError
from geodet.labels.dataset import Dataset
from geodet.models.card import Card

_SETTINGS = ("gsd_cm", "steps")
_CARD_KEYS = {"description": str, "credits": list, "known_failures": list}
_CLASS_KEYS = {"definition": str, "by_default": bool}


def recipe_setting(dataset: Dataset, key: str) -> float | None:
    _check(dataset.training, dict.fromkeys(_SETTINGS, int | float), "[training]")
    value: float | None = dataset.training.get(key)
    if value is not None and not value > 0:
        raise InputError(f"[training] {key} must be above 0, not {value}.")
    return value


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
