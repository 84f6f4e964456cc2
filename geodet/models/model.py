"""A loaded model."""

import copy
import threading
from typing import TYPE_CHECKING

from geodet.errors import ModelError, UsageError, reason
from geodet.models.card import Card
from geodet.models.cpu_runner import CpuRunner
from geodet.models.devices import choose_device
from geodet.models.runner import Runner

if TYPE_CHECKING:
    from geodet.network.detector import Detector


class Model:
    """A card, the ONNX graph for the CPU, and the same network's weights as safetensors.

    Runners are made on first use and kept, so reuse a model to pay for them once.
    """

    chip_px: int | None = None
    """The only size of chip that the network takes, if it is not free in that."""

    def __init__(self, card: Card, graph: bytes, weights: bytes) -> None:
        self.card = card
        self.graph = graph
        self.weights = weights
        self._runners: dict[str, Runner] = {}
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<geodet model {self.card.name}: {', '.join(self.card.names)}>"

    def __reduce__(self) -> tuple[object, ...]:
        """Travel to another process without the runners."""
        return type(self), (self.card, self.graph, self.weights)

    def with_card(self, card: Card) -> "Model":
        """The same network, and its runners, under another card."""
        twin = copy.copy(self)
        twin.card, twin._runners, twin._lock = card, self._runners, self._lock
        return twin

    def runner(self, device: str = "auto", planned_pixels: float = 0) -> Runner:
        if self.card.architecture is None and device != "cpu":
            if device != "auto":
                raise UsageError(
                    f"{self.card.name} only runs on the CPU, not $device {device}.", "device"
                )
            device = "cpu"
        device = choose_device(device, planned_pixels)
        with self._lock:
            if device not in self._runners:
                self._runners[device] = self._start(device)
            return self._runners[device]

    def network(self) -> "Detector":
        """The network in PyTorch, ready to run or to train further."""
        from safetensors import SafetensorError
        from safetensors.torch import load

        from geodet.network.detector import Detector

        if self.card.architecture is None:
            raise ModelError(f"{self.card.name} is not a .geodet file, so it cannot be trained.")
        detector = Detector(self.card.architecture, len(self.card.classes))
        try:
            detector.load_state_dict(load(self.weights))
        except (SafetensorError, RuntimeError) as error:
            message = f"The weights of {self.card.name} do not fit its card: {reason(error):.200}."
            raise ModelError(message) from error
        return detector.eval()

    def _start(self, device: str) -> Runner:
        if device == "cpu":
            return CpuRunner(self.graph, self.card.name)
        from geodet.models.torch_runner import TorchRunner

        return TorchRunner(self.network(), device)
