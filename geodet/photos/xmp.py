"""The values in an XMP packet, by name."""

from collections import defaultdict
from html.parser import HTMLParser

_SYNTAX = ("rdf:", "x:", "xml:", "xmlns:")


def parse_xmp(packet: str) -> dict[str, str]:
    """Names are in lower case, with their prefix. A list's items are joined by commas.

    A field of a structure is named like `drone-skydio:cameraorientationned/yaw`.
    """
    parser = _Parser()
    parser.feed(packet)
    return {name: ", ".join(items) for name, items in parser.values.items()}


class _Parser(HTMLParser):
    """Unlike an XML parser, this one accepts the ill-formed packets that some cameras write."""

    def __init__(self) -> None:
        super().__init__()
        self.values: defaultdict[str, list[str]] = defaultdict(list)
        self._open: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if not tag.startswith(_SYNTAX):
            self._open.append(tag)
        for name, value in attrs:
            if value and not name.startswith(_SYNTAX):
                self.values[_name([*self._open[-1:], name])] = [value]

    def handle_endtag(self, tag: str) -> None:
        if tag in self._open:
            del self._open[self._open.index(tag) :]

    def handle_data(self, data: str) -> None:
        if self._open and data.strip():
            self.values[_name(self._open[-2:])].append(data.strip())


def _name(path: list[str]) -> str:
    return "/".join([path[0], *(field.partition(":")[2] for field in path[1:])])
