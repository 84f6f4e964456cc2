"""The chip grid, and merging across it."""

from geodet.tiling.grid import Chip, plan_chips
from geodet.tiling.merge import merge, owned_by

__all__ = ["Chip", "merge", "owned_by", "plan_chips"]
