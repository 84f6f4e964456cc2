"""QGIS styles, as QML: outlines that show on any ground and hide none of it."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from geodet.drawing.palette import class_colour

STYLE_NAME = "geodet"


def class_style(classes: Sequence[str]) -> str:
    """A colour and a legend entry for each value of the field `class`."""
    renderer = Element("renderer-v2", type="categorizedSymbol", attr="class")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for index, name in enumerate(classes):
        SubElement(categories, "category", value=name, label=name, symbol=str(index), render="true")
        symbols.append(_symbol(index, _casing(), _line(class_colour(index), width_mm=0.4)))
    return _document(renderer)


def plain_style() -> str:
    """For polygons that only give context, such as the footprints of photos."""
    renderer = Element("renderer-v2", type="singleSymbol")
    SubElement(renderer, "symbols").append(_symbol(0, _casing(), _line("#ffffff", width_mm=0.2)))
    return _document(renderer)


def _document(renderer: Element) -> str:
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    root.append(renderer)
    return tostring(root, "unicode")


def _symbol(index: int, *lines: Element) -> Element:
    symbol = Element("symbol", type="fill", name=str(index), alpha="1")
    symbol.extend(lines)
    return symbol


def _casing() -> Element:
    """A dark edge keeps a bright line visible on bright roofs, and in the legend."""
    return _line("0,0,0,150", width_mm=0.8)


def _line(colour: str, width_mm: float) -> Element:
    layer = Element("layer", {"class": "SimpleFill", "enabled": "1"})
    options = SubElement(layer, "Option", type="Map")
    settings = {
        "style": "no",
        "outline_style": "solid",
        "outline_color": colour,
        "outline_width": str(width_mm),
        "outline_width_unit": "MM",
        "joinstyle": "miter",
    }
    for name, value in settings.items():
        SubElement(options, "Option", name=name, value=value, type="QString")
    return layer
