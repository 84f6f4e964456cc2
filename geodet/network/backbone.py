"""A classification network cut down to its feature maps."""

from typing import Any

import timm
from torch import Tensor, nn

from geodet.errors import ModelError, reason

_STAGES = 5  # one for each stride from 2 to 32


class Backbone(nn.Module):
    """Feature maps at each of `strides`, which are powers of two."""

    def __init__(self, name: str, strides: list[int], pretrained: bool) -> None:
        super().__init__()
        # A name with a source prefix would make timm fetch whatever a model file asks for.
        if ":" in name or not timm.is_model(name):
            raise ModelError(f"timm has no backbone named {name!r}.")
        try:
            body: Any = timm.create_model(
                name,
                pretrained=pretrained,
                features_only=True,
                feature_cls="getter",
                out_indices=[stride.bit_length() - 2 for stride in strides],
            )
        except (OSError, RuntimeError) as error:
            raise ModelError(
                f"Cannot fetch the ImageNet weights {name}: {reason(error)}. "
                "Go online once, or start from a bundled model with $from_model aerial.",
                "from_model",
            ) from error
        self.body = body
        self.channels: list[int] = body.feature_info.channels()

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.body(images))

    def freeze(self, trainable_stages: int) -> None:
        """Train only the last of the five stages, and keep the batch statistics of the others."""
        model = self.body.model
        if trainable_stages >= _STAGES:
            return
        stage = min(_STAGES - 1 - trainable_stages, self.body.out_indices[-1])
        last_frozen = model.feature_info[stage]["module"]
        passed = False
        for name, module in model.named_modules():
            inside = f"{name}.".startswith(f"{last_frozen}.")
            if passed and not inside:
                return
            passed = inside
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad = False
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
