"""From pixels to the directions in which a camera saw them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from geodet.arrays import Floats

_UNDISTORT_ROUNDS = 30


@dataclass(frozen=True)
class Lens:
    size: tuple[int, int]
    focal_px: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    """Brown's k1, k2, p1, p2 and k3, if they are known."""
    cropped: bool = False
    """Whether the frame is an unknown part of the one shot, which makes the rest a guess."""

    def rays(self, pixels: Floats) -> Floats:
        """From (..., 2) pixels to (..., 3) directions in the camera's axes, 1 forward."""
        points = seen = (pixels - self.centre) / self.focal_px
        for _ in range(_UNDISTORT_ROUNDS if self.distortion else 0):
            points = (points + seen - self._distort(points)).clip(-10, 10)
        return np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)

    def pixels(self, rays: Floats) -> Floats:
        """The inverse of `rays`. A ray that misses the frame gives some pixel outside it."""
        # Far outside the frame, the polynomial of the distortion would turn back into it.
        depths = np.maximum(rays[..., 2], np.hypot(rays[..., 0], rays[..., 1]) / self._widest)
        points = rays[..., :2] / depths[..., None].clip(min=1e-9)
        return (self._distort(points) if self.distortion else points) * self.focal_px + self.centre

    def outline(self, shape: shapely.Geometry) -> Floats:
        """(n, 3) rays along the convex hull of a shape in pixels, close enough to follow a bend."""
        return self.rays(shapely.get_coordinates(shape.convex_hull.segmentize(self.size[0] / 8)))

    def grid(self, side: int) -> Floats:
        """Rays through (side, side) points, by row and column, from edge to edge of the frame."""
        shares = np.linspace(0, 1, side)
        return self.rays(np.stack(np.meshgrid(shares, shares), axis=-1) * self.size)

    @property
    def is_sound(self) -> bool:
        """Whether the distortion can be undone right into the corners."""
        if not self.distortion:
            return True
        corners = self._distort(self.grid(2)[..., :2]) * self.focal_px + self.centre
        return bool(np.abs(corners[[0, 1], [0, 1]] - [(0, 0), self.size]).max() < self.size[0] / 50)

    @cached_property
    def _widest(self) -> float:
        """The tangent of an angle from the axis that is a little past every corner."""
        return 1.05 * float(np.linalg.norm(self.grid(2)[..., :2], axis=-1).max())

    def _distort(self, points: Floats) -> Floats:
        k1, k2, p1, p2, k3 = self.distortion
        x, y = points[..., 0], points[..., 1]
        r2 = x * x + y * y
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        across = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
        down = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
        return np.stack([across, down], axis=-1)
