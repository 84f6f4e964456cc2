"""From a trained network to a `Model`."""

import copy
import logging
import warnings

import torch
from safetensors.torch import save

from geodet.models.card import Card
from geodet.models.model import Model
from geodet.network.detector import Detector, Predictor


def pack(detector: Detector, card: Card) -> Model:
    detector = copy.deepcopy(detector).cpu().eval()
    for tensor in detector.parameters():
        tensor.data = tensor.data.clone(memory_format=torch.contiguous_format)
    return Model(card, _export(detector), save(detector.state_dict()))


def _export(detector: Detector) -> bytes:
    batch, rows, cols = (torch.export.Dim(name) for name in ("batch", "rows", "cols"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own internals
        program = torch.onnx.export(
            predictor := Predictor(detector).eval(),
            (torch.zeros(2, 96, 128, 3, dtype=torch.uint8), torch.tensor([0.5])),
            input_names=Predictor.INPUTS,
            output_names=predictor.outputs,
            dynamic_shapes=({0: batch, 1: 32 * rows, 2: 32 * cols}, None),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    # The exporter notes stack traces, and with them the paths of the machine that trained.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    return bytes(proto.SerializeToString())
