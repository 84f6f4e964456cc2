"""The `.geodet` file, a zip of card, graph and weights, and the models that ship in the package."""

import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from geodet.arguments import known_keywords
from geodet.errors import ModelError, UsageError, reason
from geodet.files import replacing, why_unreadable
from geodet.models.card import Card
from geodet.models.model import Model

DEFAULT_MODEL = "cars"
MAX_MODEL_BYTES = 2 << 30
_BUNDLED = Path(__file__).parent / "bundled"
_MEMBERS = ("card.json", "graph.onnx", "weights.safetensors")


def bundled_names() -> list[str]:
    """The bundled models, the default first."""
    names = (path.stem for path in _BUNDLED.glob("*.geodet"))
    return sorted(names, key=lambda name: (name != DEFAULT_MODEL, name))


@known_keywords
def load_model(model: str | Path | Model = DEFAULT_MODEL) -> Model:
    """Load a model once, to use it in many calls.

    Args:
        model: A bundled model's name, or the path of a `.geodet` or ONNX file.

    Raises:
        GeodetError: If there is no such model, or it is damaged.

    Examples:
        >>> load_model("cars").card.names
        ['car']
    """
    if isinstance(model, Model):
        return model
    if model in bundled_names():
        return _bundled(str(model))
    path = Path(model)
    if not os.path.lexists(path) or path.is_dir():
        bundled = ", ".join(bundled_names())
        raise ModelError(f"{model} is neither a model file nor a bundled model ({bundled}).")
    if obstacle := why_unreadable(path):
        raise ModelError(f"{model} {obstacle}.")
    return _read(path)


def model_for(model: str | Path | Model | None, classes: Sequence[str] | None) -> Model:
    """The model asked for or, with none, the first bundled model that knows all of `classes`."""
    if model is not None:
        return load_model(model)
    for candidate in map(_bundled, bundled_names()):
        if all(candidate.card.asked_for(name) is not None for name in classes or ()):
            return candidate
    known = dict.fromkeys(c for name in bundled_names() for c in _bundled(name).card.names)
    raise UsageError(
        f"No bundled model finds {', '.join(classes or ())}. They find: {', '.join(known)}.",
        "classes",
    )


def save_model(model: Model, path: Path, overwrite: bool = False) -> None:
    contents = (json.dumps(model.card.to_dict(), indent=2).encode(), model.graph, model.weights)
    with replacing(path, overwrite) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in zip(_MEMBERS, contents, strict=True):
            archive.writestr(zipfile.ZipInfo(name), content)  # undated, so that builds repeat


@cache
def _bundled(name: str) -> Model:
    return _read(_BUNDLED / f"{name}.geodet")


def _read(path: Path) -> Model:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"{path} is larger than the limit of 2 GB.")
        if path.suffix.lower() == ".onnx":
            from geodet.models.exchange import read_onnx  # off the path of every other run

            return read_onnx(path)
        if path.suffix.lower() in (".pt", ".pth"):
            raise ModelError(f"{path} is a PyTorch pickle, which can run code. Export it to ONNX.")
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ModelError(f"{path} unpacks to more than the limit of 2 GB.")
            card = Card.from_json(archive.read(_MEMBERS[0]), str(path))
            return Model(card, archive.read(_MEMBERS[1]), archive.read(_MEMBERS[2]))
    except ModelError:
        raise
    except (
        OSError,
        zipfile.BadZipFile,
        zlib.error,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{path} is damaged or not a geodet model: {reason(error)}.") from error
