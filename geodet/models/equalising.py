"""Evening out a graph's channels, so that 8 bits serve them all. Its results stay the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from geodet.models.cpu_runner import open_session

_FAINTEST = 0.02  # a dead channel must not be scaled up without bound


def equalise(graph: bytes, feeds: Sequence[dict[str, Any]]) -> bytes:
    """Scale each channel between two convolutions down in the first and up in the second.

    The channels of a tensor share one step size, and so do the weights of a filter. The factor
    splits a channel's difference from the others evenly between the two.
    """
    model = onnx.load_from_string(graph)
    links = list(_links(model.graph))
    probe = onnx.load_from_string(graph)
    probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for _, name, _ in links)
    session, names = open_session(probe.SerializeToString(), "The model"), [n for _, n, _ in links]
    peaks = [[np.abs(t).max(axis=(0, 2, 3)) for t in session.run(names, feed)] for feed in feeds]

    stored = {each.name: each for each in model.graph.initializer}

    def values(name: str) -> NDArray[Any]:
        return numpy_helper.to_array(stored[name])

    def rescale(name: str, factors: NDArray[Any], axis: int) -> None:
        scaled = (values(name).swapaxes(axis, -1) * factors).swapaxes(axis, -1)
        stored[name].CopyFrom(numpy_helper.from_array(scaled.astype(np.float32), name))

    for (first, _, seconds), own in zip(links, zip(*peaks, strict=True), strict=True):
        ranges = np.mean(own, axis=0) + 1e-12
        shares = np.max([_weight_shares(values(second.input[1])) for second in seconds], axis=0)
        factors = np.sqrt(ranges.clip(_FAINTEST * ranges.max()) / shares.clip(_FAINTEST))
        factors /= np.median(factors)
        for name in first.input[1:]:
            rescale(name, 1 / factors, axis=0)
        for second in seconds:
            rescale(second.input[1], factors, axis=int(values(second.input[1]).shape[1] > 1))
    return bytes(model.SerializeToString())


def _links(graph: onnx.GraphProto) -> Iterator[tuple[onnx.NodeProto, str, list[onnx.NodeProto]]]:
    """Each convolution whose output, after any ReLU, goes only into other convolutions."""
    users = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            users[name].append(node)
    for node in graph.node:
        name = node.output[0]
        if [user.op_type for user in users[name]] == ["Relu"]:
            name = users[name][0].output[0]
        if {each.op_type for each in (node, *users[name])} == {"Conv"}:
            yield node, name, users[name]


def _weight_shares(weights: NDArray[Any]) -> NDArray[Any]:
    """How near each input channel comes to setting the step size of some filter."""
    sizes = np.abs(weights).max(axis=(2, 3)) + 1e-20
    shares = sizes / sizes.max(axis=1, keepdims=True)
    return np.asarray(shares.max(axis=0 if weights.shape[1] > 1 else 1))
