"""The neck, the heads and their norms."""

from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def set_norm_epsilon(network: nn.Module, epsilon: float) -> None:
    """Change every batch norm's epsilon, and its stored variance to make up for that if it can."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d) and module.running_var is not None:
            module.running_var.add_(module.eps - epsilon).clamp_(min=0)
            module.eps = epsilon


class Neck(nn.Module):
    """A top-down pyramid: each map gains the context of the coarser ones.

    Takes maps at doubling strides and returns the finest `levels` of them.
    """

    def __init__(self, inputs: list[int], channels: int, levels: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(_convolution(count, channels, 1) for count in inputs)
        self.blend = nn.ModuleList(_convolution(channels, channels, 3) for _ in range(levels))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        maps = [lateral(feature) for lateral, feature in zip(self.lateral, features, strict=True)]
        for level in reversed(range(len(maps) - 1)):
            maps[level] = maps[level] + functional.interpolate(maps[level + 1], scale_factor=2.0)
        return [blend(summed) for blend, summed in zip(self.blend, maps, strict=False)]


class Head(nn.Module):
    """Predicts `len(bias)` numbers for each anchor of one level, starting out near `bias`."""

    def __init__(self, channels: int, depth: int, anchors: int, bias: list[float]) -> None:
        super().__init__()
        self.values = len(bias)
        self.tower = nn.Sequential(*(_convolution(channels, channels, 3) for _ in range(depth)))
        self.output = nn.Conv2d(channels, anchors * self.values, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(Tensor(bias * anchors))

    def forward(self, feature: Tensor) -> Tensor:
        """(images, anchors, values), with anchors ordered by row, column and shape."""
        dense: Tensor = self.output(self.tower(feature))
        return dense.permute(0, 2, 3, 1).reshape(dense.shape[0], -1, self.values)
