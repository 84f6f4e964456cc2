"""Choosing between the CPU and a GPU."""

import ctypes
import logging
import os
import platform
import sys
from functools import cache

from geodet.errors import ModelError, UsageError
from geodet.extras import has_torch, install_line, require_torch

log = logging.getLogger(__name__)

DEVICES = ("auto", "cpu", "cuda", "mps")
# One core gets through about this many chip pixels while torch is imported and a GPU warms up.
_PIXELS_PER_START_UP = 200e6


def cpu_count() -> int:
    """The cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def choose_device(device: str, planned_pixels: float = float("inf")) -> str:
    """The device to run on. "auto" takes a GPU when there is one and the work repays its start."""
    if device not in DEVICES:
        raise UsageError(f"$device is {device!r}. Choose from: {', '.join(DEVICES)}.", "device")
    if device == "auto":
        return _usable_gpu() if planned_pixels > _PIXELS_PER_START_UP * cpu_count() else "cpu"
    if device != "cpu":
        require_torch(f"$device {device}", "device")
        if not _torch_supports(device):
            raise ModelError(f"PyTorch finds no {device} device here. {_remedy(device)}", "device")
    return device


@cache
def _usable_gpu() -> str:
    gpu = _installed_gpu()
    if gpu and not has_torch():
        log.warning("The GPU would be faster at this, but needs PyTorch. %s", install_line("torch"))
        return "cpu"
    if gpu and not _torch_supports(gpu):
        log.warning("Using the CPU, because PyTorch cannot use this GPU. %s", _remedy(gpu))
        return "cpu"
    return gpu or "cpu"


def _installed_gpu() -> str | None:
    """Ask the system, since asking torch costs seconds."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return "cuda" if driver.cuInit(0) == 0 else None


def _torch_supports(device: str) -> bool:
    import torch

    return bool(getattr(torch, device).is_available())


def _remedy(device: str) -> str:
    if device == "mps":
        return "It needs Apple silicon and a native arm64 Python."
    return (
        "With an NVIDIA GPU, install the CUDA build: pip install --force-reinstall torch "
        "torchvision --index-url https://download.pytorch.org/whl/cu130"
    )
