"""The reference boxes that predictions are offsets from."""

import torch
from torch import Tensor, nn


class AnchorGrid(nn.Module):
    """Anchors of one level, in centre form, ordered by row, column and shape."""

    shapes: Tensor

    def __init__(self, stride: int, shapes: list[list[float]]) -> None:
        super().__init__()
        self.stride = stride
        rows = [[0.0, 0.0, width, height] for width, height in shapes]
        self.register_buffer("shapes", torch.tensor(rows), persistent=False)

    def forward(self, feature: Tensor) -> Tensor:
        rows, cols = (
            (torch.arange(cells, device=feature.device) + 0.5) * self.stride
            for cells in feature.shape[2:]
        )
        along_col, along_row = torch.eye(4, device=feature.device)[:2]
        by_col = cols[:, None, None] * along_col + self.shapes
        anchors: Tensor = rows[:, None, None, None] * along_row + by_col
        return anchors.reshape(-1, 4)
