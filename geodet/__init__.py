"""Find objects in drone imagery and put them on the map."""

from importlib import import_module
from typing import TYPE_CHECKING

from geodet.errors import GeodetError
from geodet.version import VERSION as __version__

if TYPE_CHECKING:
    from geodet.analysis.counting import count
    from geodet.detection.api import detect
    from geodet.evaluation.api import evaluate
    from geodet.models.store import load_model
    from geodet.results.reading import read_result
    from geodet.training.api import train

__all__ = [
    "GeodetError",
    "__version__",
    "count",
    "detect",
    "evaluate",
    "load_model",
    "read_result",
    "train",
]

# Imported on first use: `geodet --help` needs no GDAL, and detection on a CPU no torch.
_HOMES = {
    "count": "geodet.analysis.counting",
    "detect": "geodet.detection.api",
    "evaluate": "geodet.evaluation.api",
    "load_model": "geodet.models.store",
    "read_result": "geodet.results.reading",
    "train": "geodet.training.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'geodet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
