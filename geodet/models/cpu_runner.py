"""The ONNX graph on the CPU. Nothing here imports torch."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from geodet.arrays import Pixels
from geodet.errors import ModelError, reason
from geodet.models.runner import Candidates, split_by_image


def runtime() -> Any:
    """The `onnxruntime` module, with its usage reports off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(graph: bytes, origin: str) -> Any:
    """An ONNX Runtime session that works on its caller's thread alone.

    Whole chips in parallel beat threads inside one chip, and leave no core idle during reading.
    """
    onnxruntime = runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan and a buffer for every chip shape
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the runtime's errors share no narrower base
        raise ModelError(f"{origin} holds no usable ONNX graph: {reason(error)}.") from error


class CpuRunner:
    device = "cpu"
    batch_size = 1

    def __init__(self, graph: bytes, origin: str) -> None:
        self._session = open_session(graph, origin)

    def __call__(self, images: Sequence[Pixels], threshold: float) -> list[Candidates]:
        level = np.array([threshold], np.float32)
        feeds = ({"images": image[None], "threshold": level} for image in images)
        return [split_by_image(self._session.run(None, feed), 1)[0] for feed in feeds]
