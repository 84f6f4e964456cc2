"""The network in PyTorch: on a GPU for detection, and on any device during training."""

import threading
from collections.abc import Sequence

import numpy as np
import torch

from geodet.arrays import Pixels
from geodet.errors import ModelError
from geodet.models.runner import Candidates, split_by_image
from geodet.network.detector import Detector, Predictor


class TorchRunner:
    def __init__(self, detector: Detector, device: str, batch_size: int = 8) -> None:
        self.device = device
        self.batch_size = batch_size
        self._predictor = Predictor(detector).to(device).eval()
        self._lock = threading.Lock()

    def __call__(self, images: Sequence[Pixels], threshold: float) -> list[Candidates]:
        found: list[Candidates] = []
        with self._lock:
            while batch := images[len(found) : len(found) + self.batch_size]:
                try:
                    found += self._run(batch, threshold)
                except RuntimeError as error:
                    # CUDA raises a subclass for this, but MPS only says so.
                    if "out of memory" not in str(error):
                        raise
                    if len(batch) == 1:
                        raise ModelError(
                            "The GPU ran out of memory on a single chip. "
                            "Pass a smaller $chip_size, or $device cpu.",
                            "chip_size",
                            "device",
                        ) from error
                    self.batch_size = len(batch) // 2
        return found

    @torch.inference_mode()
    def _run(self, images: Sequence[Pixels], threshold: float) -> list[Candidates]:
        shape = (len(images), *images[0].shape)
        staged = torch.empty(shape, dtype=torch.uint8, pin_memory=self.device == "cuda")
        np.stack(images, out=staged.numpy())
        # Autocast halves only the convolutions: the detector hands over float32 for the boxes.
        with torch.autocast(self.device, torch.float16, enabled=self.device != "cpu"):
            outputs = self._predictor(
                staged.to(self.device, non_blocking=True),
                torch.tensor([threshold], device=self.device),
            )
        return split_by_image([output.cpu().numpy() for output in outputs], len(images))
