"""Which of a raster's bands are red, green and blue."""

import re

from rasterio.io import DatasetReader

_COLOURS = ("red", "green", "blue")
_WAVELENGTHS_NM = ((660, 600, 700), (555, 510, 590), (475, 420, 509))
"""For each colour the best centre, as mapping cameras have it, then the least and greatest."""
_WAVELENGTH_KEYS = ("wavelength", "centralwavelength", "centerwavelength", "centrewavelength")
_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_WITH_UNIT = re.compile(rf"{_NUMBER}(?:\s*-\s*{_NUMBER})?[\s_]*(?:[nuµμ]m(?![a-z])|nano|micro)")


def colour_bands(dataset: DatasetReader) -> tuple[int, ...]:
    """Red, green and blue, or one grey band, counted from 1.

    Descriptions and wavelengths outrank colour interpretation, which writers fill in by default.
    """
    if dataset.count < 3:
        return (1,)
    return (
        _by_name([text or "" for text in dataset.descriptions])
        or _by_wavelength([_wavelength_nm(dataset, band) for band in dataset.indexes])
        or _by_name([meaning.name for meaning in dataset.colorinterp])
        or (1, 2, 3)
    )


def _by_name(names: list[str]) -> tuple[int, ...] | None:
    named: dict[str, int] = {}
    for band, text in enumerate(names, 1):
        words = set(re.findall("[a-z]+", text.lower()))
        for colour in _COLOURS:
            other_band = words & {"edge", "near", "infra", "coastal"}
            if (colour in words or words == {colour[0]}) and not other_band:
                named.setdefault(colour, band)
    return tuple(named[colour] for colour in _COLOURS) if len(named) == 3 else None


def _by_wavelength(centres_nm: list[float]) -> tuple[int, ...] | None:
    """A camera with no blue band, as many crop cameras are, has its green stand in for it."""
    nearest = []
    for best, least, greatest in _WAVELENGTHS_NM:
        fitting = [nm for nm in centres_nm if least <= nm <= greatest]
        if fitting:
            nearest.append(centres_nm.index(min(fitting, key=lambda nm: abs(nm - best))) + 1)
        else:
            nearest.append(0)
    red, green, blue = nearest
    return (red, green, blue or green) if red and green else None


def _wavelength_nm(dataset: DatasetReader, band: int) -> float:
    """A band's centre, from its metadata or description, or 0.

    Light's wavelengths in nanometres and in micrometres cannot be mistaken, so size tells the unit.
    """
    tags = dataset.tags(band) | dataset.tags(band, ns="IMAGERY")
    texts = [
        text
        for key, text in tags.items()
        if re.sub("[^a-z]|[nu]m$", "", key.lower()) in _WAVELENGTH_KEYS
    ]
    for text in [*texts, dataset.descriptions[band - 1] or ""]:
        found = _WITH_UNIT.search(text.lower()) or re.fullmatch(rf"\D*{_NUMBER}\W*", text)
        if found:
            ends = [float(number) for number in found.groups() if number]
            centre = sum(ends) / len(ends)
            return centre * 1000 if centre < 100 else centre
    return 0
