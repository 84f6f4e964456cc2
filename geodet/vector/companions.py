"""The further layers that a result may have beside its main one, and how they are known."""

from collections.abc import Iterable, Mapping

COMPANIONS = ("footprints", "sightings", "unlocated")
"""A companion is named after its main layer, with one of these suffixes."""
COMPANION_KEY = "geodet_companion_of"
"""The metadata item in which a companion names its main layer."""

# The first release wrote no such item, so its companions are known by their exact columns.
_BOX = "class confidence source col_min row_min col_max row_max"
_FIRST_RELEASE = {
    "footprints": "geom source taken boxes links heading heading_fix shift_m height_m height_fix_m",
    "sightings": f"geom {_BOX} width_m height_m object_id",
    "unlocated": _BOX,
}


def companion_names(main: str) -> list[str]:
    return [f"{main}_{suffix}" for suffix in COMPANIONS]


def is_companion(name: str, main: str, metadata: Mapping[str, str], columns: Iterable[str]) -> bool:
    """Whether geodet wrote the layer `name` as a companion of `main`. Its name is no proof.

    `columns` are its fields and its geometry column.
    """
    if name not in companion_names(main):
        return False
    if COMPANION_KEY in metadata:
        return metadata[COMPANION_KEY].strip().lower() == main.strip().lower()
    expected = _FIRST_RELEASE.get(name.removeprefix(f"{main}_"), "")
    return "geodet_version" in metadata and set(columns) == set(expected.split())
