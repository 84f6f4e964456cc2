"""The optional parts of an install, and what to say when one is missing."""

from importlib.util import find_spec

from geodet.errors import ModelError

_TORCH_PACKAGES = ("torch", "torchvision", "timm", "safetensors", "onnxscript")


def install_line(extra: str) -> str:
    return f'In geodet\'s folder, run: pip install ".[{extra}]"'


def has_torch() -> bool:
    """Whether the `torch` extra is installed. This imports none of it."""
    return all(find_spec(package) for package in _TORCH_PACKAGES)


def require_torch(purpose: str, *options: str) -> None:
    if not has_torch():
        raise ModelError(f"{purpose} needs PyTorch. {install_line('torch')}", *options)
