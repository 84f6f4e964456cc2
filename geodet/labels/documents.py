"""A file that may hold labels, parsed once for everything that looks at it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from geodet.errors import InputError, reason
from geodet.labels.images import read_text

_HEAD_BYTES = 4096


class Document:
    """Each view of the content is None or empty for a file of another kind."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.suffix = path.suffix.lower()

    @cached_property
    def json(self) -> Any:
        if self.suffix != ".json":
            return None
        content = read_json(self.path)
        if isinstance(content, dict):
            content.pop("imageData", None)  # labelme's copy of the image would fill the memory
        return content

    @cached_property
    def xml(self) -> ElementTree.Element:
        if self.suffix != ".xml" or ".aux." in self.path.name:
            return ElementTree.Element("")
        try:
            return ElementTree.parse(self.path).getroot()
        except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
            raise InputError(f"{self.path} is not valid XML: {reason(error)}.") from error

    def head(self, suffix: str) -> list[str]:
        """If the file has this suffix, its first lines, less blank ones and comments."""
        return self._head if self.suffix == suffix else []

    def has_keys(self, *keys: str) -> bool:
        """Whether it is a JSON object with these keys, or a list that starts with one."""
        content = self.json[0] if isinstance(self.json, list) and self.json else self.json
        return isinstance(content, dict) and all(key in content for key in keys)

    @contextmanager
    def read_as(self, name: str) -> Iterator[None]:
        """Turn the errors of reading a malformed file into one that names it and its format."""
        try:
            yield
        except InputError:
            raise
        except KeyError as error:
            raise InputError(
                f"{self.path} is not valid {name}: an entry has no {error}."
            ) from error
        except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
            raise InputError(f"{self.path} is not valid {name}: {reason(error)}.") from error

    @cached_property
    def _head(self) -> list[str]:
        try:
            with self.path.open("rb") as file:
                text = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {reason(error)}.") from error
        lines = map(str.strip, text.splitlines())
        return [line for line in lines if line and not line.startswith("#")][:5]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from error


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
