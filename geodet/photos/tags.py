"""A JPEG's EXIF and XMP tags, by name."""

import math
import re
import struct
from dataclasses import dataclass
from typing import Any, Self

from PIL import ExifTags

from geodet.imagery.jpeg import open_jpeg

# XMP holds a value as an attribute, as an element, or as an element with a list inside.
_XMP_VALUE = re.compile(
    r"(?<=[<\s])([\w-]{1,32}:\w{1,64})"
    r"""(?:\s*=\s*["']([^"']*)|>\s*(<rdf:Seq>.{0,999}?</rdf:Seq>|[^<]+))""",
    re.DOTALL,
)


@dataclass(frozen=True)
class Tags:
    """EXIF's go by their plain names, and XMP's with their prefix. Case does not matter."""

    values: dict[str, Any]

    @classmethod
    def of(cls, path: str) -> Self:
        """Tags that cannot be read are missing. Whether the pixels can is for their reader."""
        values: dict[str, Any] = {}
        try:
            with open_jpeg(path) as image:
                xmp = image.info.get("xmp", b"").decode("utf-8", "replace")
                for name, attribute, element in _XMP_VALUE.findall(xmp):
                    values[name] = attribute or re.sub("<[^>]*>", " ", element)
                exif = image.getexif()
                for tags, names in (
                    (exif, ExifTags.TAGS),
                    (exif.get_ifd(ExifTags.IFD.Exif), ExifTags.TAGS),
                    (exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPSTAGS),
                ):
                    values |= {names[key]: value for key, value in tags.items() if key in names}
        except (OSError, SyntaxError, TypeError, ValueError, struct.error):
            pass
        return cls({name.lower(): value for name, value in values.items()})

    def text(self, name: str) -> str:
        value = self.values.get(name.lower(), "")
        text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
        return text.strip("\0 \r\n\t")

    def numbers(self, name: str) -> list[float]:
        """Empty unless they are all finite. A date and semicolon before them is left out."""
        value = self.values.get(name.lower(), ())
        if isinstance(value, str):
            value = value.rpartition(";")[2].replace(",", " ").split()
        try:
            numbers = list(map(_number, value if isinstance(value, tuple | list) else [value]))
        except (TypeError, ValueError, ZeroDivisionError):
            return []
        return numbers if all(map(math.isfinite, numbers)) else []

    def number(self, *names: str, above: float = -math.inf) -> float | None:
        """The first of these tags that holds a number greater than `above`."""
        return next((n for name in names for n in self.numbers(name)[:1] if n > above), None)


def _number(value: Any) -> float:
    if isinstance(value, str) and "/" in value:  # XMP's form of a rational
        top, bottom = value.split("/")
        return float(top) / float(bottom)
    return float(value)
