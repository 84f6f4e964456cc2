"""Reading and checking the values of options that several commands share."""

import math

from geodet.errors import UsageError


def check_range(option: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not low <= value <= high:
        raise UsageError(f"{option} must be from {low:g} to {high:,.0f}, not {value:g}.")


def split_names(text: str) -> list[str] | None:
    """The names in `a,b`; None if it holds none."""
    return [name.strip() for name in text.split(",") if name.strip()] or None
