"""The CPU graph in 8-bit integers, which is about twice as fast.

Ranges are fixed here, once: found at run time, they would differ between chips and make seams.
"""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from geodet.arrays import Pixels
from geodet.errors import OutputError, reason
from geodet.models.cpu_runner import runtime
from geodet.models.equalising import equalise
from geodet.network.detector import IMAGENET_MEAN, IMAGENET_STD, Predictor

_MAX_WEIGHT = 63  # CPUs without VNNI add pairs of products in 16 bits, which 8-bit weights overflow
_GREY = 114
_TO_PLANES, _TO_PIXELS = [0, 3, 1, 2], [0, 2, 3, 1]


def quantise(graph: bytes, crops: Iterable[Pixels]) -> bytes:
    """Each activation's range is its mean range over typical `crops`.

    Clipping the rare extremes costs less accuracy than the coarser steps that would hold them.
    """
    runtime()
    from onnxruntime import quantization

    feeds = [{"images": crop[None], "threshold": np.array([0.5], np.float32)} for crop in crops]
    graph = equalise(graph, feeds)
    exact = onnx.load_from_string(graph)
    convolutions = [node for node in exact.graph.node if node.op_type == "Conv"]
    # The heads' last layers stay exact, so that scores and boxes do not come in steps.
    transposed = {node.input[0] for node in exact.graph.node if node.op_type == "Transpose"}
    last = [node.name for node in convolutions if node.output[0] in transposed]
    planes = {
        value.name
        for value in exact.graph.value_info
        if [bool(side.dim_param) for side in value.type.tensor_type.shape.dim] == [1, 0, 1, 1]
    }
    body = [node.name for node in exact.graph.node if node.output[0] in planes]

    class Feed(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return feeds.pop() if feeds else None

    logging.disable(logging.WARNING)  # it gives advice through the root logger
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                onnx.load_from_string(graph),
                path := Path(folder, "graph.onnx"),
                Feed(),
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "MaxPool"],
                nodes_to_quantize=body,
                nodes_to_exclude=last,
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": True},
            )
            rounded = onnx.load(path)
    except OSError as error:
        raise OutputError(f"Cannot write to the temporary folder: {reason(error)}.") from error
    finally:
        logging.disable(logging.NOTSET)
    _replace_stem(rounded.graph, convolutions[0], exact.graph)
    outputs = [output.name for output in exact.graph.output]
    whole = onnx.utils.Extractor(rounded).extract_model([*Predictor.INPUTS], outputs)
    return bytes(whole.SerializeToString())


def _replace_stem(graph: onnx.GraphProto, stem: onnx.NodeProto, exact: onnx.GraphProto) -> None:
    """Run the first convolution straight on the image's bytes, four pixels at a time.

    As exported it would take two thirds of the whole time: pixels are normalised as floats, and
    the fast integer kernels want channels in fours. Four RGB pixels are twelve channels, and at
    stride 2 they give two outputs. Normalising goes into the weights.
    """
    floats = {each.name: numpy_helper.to_array(each) for each in exact.initializer}
    settings = {each.name: helper.get_attribute_value(each) for each in stem.attribute}
    weights = floats[stem.input[1]] / np.reshape(IMAGENET_STD, (3, 1, 1))
    count, _, size, _ = weights.shape
    if (size, settings["strides"], settings["pads"]) != (3, [2, 2], [1] * 4):
        return
    bias = floats[stem.input[2]] + weights.sum(axis=(2, 3)) @ np.subtract(_GREY, IMAGENET_MEAN)
    scale = np.maximum(np.abs(weights).max(axis=(1, 2, 3)) / _MAX_WEIGHT, np.abs(bias) / 2**30)
    strip = np.zeros((2, count, 3, 3, 8))  # output, filter, colour, row, pixel of two blocks
    strip[0, ..., 3:6] = strip[1, ..., 5:8] = weights / scale[:, None, None, None]
    kernel = strip.reshape(2 * count, 3, 3, 2, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 3, 2)

    def constant(name: str, value: Any, kind: Any) -> str:
        graph.initializer.append(numpy_helper.from_array(np.array(value, kind), f"stem_{name}"))
        return f"stem_{name}"

    (result,) = (node.output[0] for node in graph.node if node.name == stem.name)
    (rounding,) = (node for node in graph.node if result in node.input)
    operands = [
        constant("unit", 1, np.float32),
        constant("grey", _GREY, np.uint8),
        constant("kernel", kernel.round(), np.int8),
        constant("scale", np.tile(scale, 2), np.float32),
        constant("zero", np.zeros(2 * count), np.int8),
        *rounding.input[1:],
        constant("bias", np.tile(bias / scale, 2).round(), np.int32),
    ]
    steps: list[tuple[str, list[str], dict[str, Any]]] = [
        ("Reshape", [constant("blocks", [0, 0, -1, 12], np.int64)], {}),
        ("Transpose", [], {"perm": _TO_PLANES}),
        ("QLinearConv", operands, {"strides": [2, 1], "pads": [1, 1, 1, 0]}),
        ("Transpose", [], {"perm": _TO_PIXELS}),
        ("Reshape", [constant("pixels", [0, 0, -1, count], np.int64)], {}),
        ("Transpose", [], {"perm": _TO_PLANES}),
    ]
    names = ["images", *(f"stem_{index}" for index in range(len(steps) - 1)), rounding.output[0]]
    graph.node.remove(rounding)
    for index, (kind, more, attributes) in enumerate(steps):
        node = helper.make_node(kind, [names[index], *more], [names[index + 1]], **attributes)
        graph.node.insert(index, node)
