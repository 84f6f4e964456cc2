"""Named choices among the same parts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    backbone: str
    channels: int
    head_depth: int
    learning_rate: float
    steps: int
    """The length of a run that has no time limit."""
    batch_pixels: int = 600_000
    object_px: float = 36
    """The side that the median object is scaled to."""
    weight_decay: float = 0.05
    cosine: bool = True
    trainable_stages: int = 3
    """The first two stages hold generic edge filters, and training them costs a third of a step."""
    iou_band: bool = False
    """Match anchors by bands of IoU, in place of giving each label its best ones."""
    softmax: bool = False
    """Cross-entropy and Smooth L1, in place of quality focal and IoU loss. Upright only."""
    anchors: dict[int, list[list[float]]] | None = None
    """Fixed shapes for each stride, in place of ones fitted to the labels."""
    size_limit_px: int | None = None
    """Pick the scale at which images fit this size, in place of one fitted to the labels."""


PRESETS = {
    "fast": Preset(
        backbone="mobilenetv4_conv_small.e2400_r224_in1k",
        channels=48,
        head_depth=1,
        learning_rate=2.5e-3,
        steps=4000,
    ),
    "accurate": Preset(
        backbone="resnet50.a1_in1k",
        channels=128,
        head_depth=2,
        learning_rate=5e-4,
        steps=12_000,
        batch_pixels=2_000_000,
        object_px=56,
        trainable_stages=5,
    ),
    "baseline": Preset(
        backbone="resnet50.a1_in1k",
        channels=256,
        head_depth=1,
        learning_rate=1e-4,
        steps=4000,
        weight_decay=0,
        cosine=False,
        iou_band=True,
        softmax=True,
        anchors={32: [[s / r**0.5, s * r**0.5] for s in (32, 64, 128) for r in (0.5, 1, 2)]},
        size_limit_px=800,
    ),
}
