"""The plain data that a network is built from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    backbone: str
    """A timm model. It must be fully convolutional, with no global pooling."""
    deepest_stride: int
    """Where the backbone is cut."""
    strides: list[int]
    """The pyramid levels that predict boxes, finest first."""
    anchors: list[list[list[float]]]
    """For each level, the `[width, height]` of each anchor in pixels."""
    channels: int
    """Width of the neck and the heads."""
    head_depth: int
    """Hidden 3x3 convolutions in each head."""
    softmax: bool = False
    """Whether classes compete with each other and a background logit, not each with a sigmoid."""
    rotated: bool = False
    """Whether boxes lie along their objects. See `network.rotated`."""
