"""Reading and checking the values of options that several commands share."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from numbers import Real
from typing import ParamSpec, TypeVar

from geodet.errors import UsageError

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def check_range(option: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not (isinstance(value, Real) and low <= value <= high):
        message = f"${option} must be from {low:g} to {high:,.0f}, not {value!r}."
        raise UsageError(message, option)


def class_list(classes: str | Iterable[str] | None) -> list[str] | None:
    """The names in `a,b` or in a list. Raises if there are none, as None is the way to say all."""
    if classes is None:
        return None
    given = classes.split(",") if isinstance(classes, str) else classes
    if not (names := [str(name).strip() for name in given if str(name).strip()]):
        raise UsageError("$classes is empty. Name at least one class, or leave it out.", "classes")
    return names


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to a misspelt one, or else lists them."""
    if close := get_close_matches(word, known := list(known), 1):
        return f"Did you mean {close[0]!r}?"
    return f"Known: {', '.join(known)}."


def known_keywords(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Make a misspelt keyword a `UsageError`, as a misspelt option is on the command line."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        for name in keywords:
            if name not in known:
                message = f"{function.__name__} has no option {name!r}. {suggestion(name, known)}"
                raise UsageError(message, name)
        return function(*arguments, **keywords)

    return checked
