"""What a request to /predict asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from flask import Request
from werkzeug.datastructures import MultiDict

from geodet.detection.options import SearchOptions
from geodet.errors import UsageError
from geodet.models.card import Card
from geodet.service.uploads import DRIVERS
from geodet.sources.source import ReadOptions

FORMATS = {
    "json": "application/json",
    "geojson": "application/geo+json",
    "gpkg": "application/geopackage+sqlite3",
    "csv": "text/csv",
}
_FIELDS = ("gsd_cm", "threshold", "classes", "height_m", "bands", "source_crs", "format", "picture")


@dataclass(frozen=True)
class Query:
    reading: ReadOptions
    options: SearchOptions
    format: str
    picture: bool

    @classmethod
    def of(cls, request: Request, card: Card) -> Self:
        """Fields come from the form or the URL. An empty one counts as left out."""
        fields = MultiDict[str, str](
            (name, text) for name, texts in request.values.lists() for text in texts if text.strip()
        )
        if unknown := [name for name in fields if name not in _FIELDS]:
            raise UsageError(
                f"{unknown[0]!r:.60} is not a field. They are: image, {', '.join(_FIELDS)}."
            )
        reading = ReadOptions.parse(
            bands=fields.get("bands"),
            source_crs=_crs_code(fields.get("source_crs")),
            gsd_cm=_number(fields, "gsd_cm"),
            height_m=_number(fields, "height_m"),
            drivers=DRIVERS,
        )
        options = SearchOptions.parse(
            classes=_classes(fields.getlist("classes"), card),
            threshold=_number(fields, "threshold"),
        )
        accepted = request.accept_mimetypes.best_match(FORMATS.values())
        default = next((name for name, media in FORMATS.items() if media == accepted), "json")
        return cls(
            reading,
            options,
            _choice(fields, "format", list(FORMATS), default),
            _choice(fields, "picture", ["true", "false"], "false") == "true",
        )


def _number(fields: MultiDict[str, str], name: str) -> float | None:
    try:
        return float(fields[name]) if name in fields else None
    except ValueError:
        raise UsageError(f"{name} must be a number, not {fields[name]!r:.60}.") from None


def _choice(fields: MultiDict[str, str], name: str, choices: Sequence[str], default: str) -> str:
    if (chosen := fields.get(name, default).lower()) not in choices:
        raise UsageError(f"{name} is {chosen!r:.60}. Choose from: {', '.join(choices)}.")
    return chosen


def _classes(given: list[str], card: Card) -> str | list[str] | None:
    """`a,b`, or the field repeated, which is the way to name classes with commas in them."""
    if len(given) == 1 and card.index(given[0]) is None:
        return given[0]
    return given or None


def _crs_code(text: str | None) -> str | None:
    """A full definition could name a grid file or a URL."""
    if text is not None and not re.fullmatch(r"[A-Za-z]+:[A-Za-z0-9]+", text):
        raise UsageError(f"source_crs takes a code like EPSG:32633, not {text!r:.60}.")
    return text
