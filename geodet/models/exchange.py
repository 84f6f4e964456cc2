"""Standalone ONNX files, in and out."""

import json
from dataclasses import replace
from pathlib import Path

from geodet.errors import ModelError, UsageError
from geodet.files import check_target, replacing
from geodet.models.card import Card
from geodet.models.cpu_runner import open_session
from geodet.models.foreign import ForeignModel
from geodet.models.model import Model

_CARD_KEY = "geodet_card"


def read_onnx(path: Path) -> Model:
    """A file from `export_onnx`, or another toolkit's detector."""
    graph = path.read_bytes()
    if _CARD_KEY.encode() not in graph:
        return ForeignModel(graph, path.name)
    text = open_session(graph, str(path)).get_modelmeta().custom_metadata_map[_CARD_KEY]
    return Model(replace(Card.from_json(text, str(path)), architecture=None), graph, b"")


def export_onnx(model: Model, path: Path, overwrite: bool = False) -> None:
    """Write the CPU graph, with the card in its metadata."""
    import onnx

    if path.suffix.lower() != ".onnx":
        raise UsageError(f"An exported model ends in .onnx, unlike {path}.")
    if model.card.architecture is None:
        raise ModelError(f"{model.card.name} is an ONNX file already.")
    check_target(path, overwrite)
    proto = onnx.load_from_string(model.graph)
    onnx.helper.set_model_props(proto, {_CARD_KEY: json.dumps(model.card.to_dict())})
    with replacing(path, overwrite) as draft:
        draft.write_bytes(proto.SerializeToString())
