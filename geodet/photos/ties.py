"""How well poses explain the tie points between photos, and where those points lie.

A pose is a row of east, north and up; radians of tilt about east and north and of turn about up,
all counted from the photo's tags; and the level and slope of the ground below the camera.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from geodet.arrays import Floats
from geodet.photos.links import Links
from geodet.photos.rays import reach

POSE = 9
POSITION, TILT, TURN, GROUND, SLOPE = slice(0, 3), slice(3, 5), 5, 6, slice(7, 9)
TIE_ERROR = 0.003
"""In radians. It allows for a lens and a rolling shutter that the tags do not describe."""
_RELIEF = 0.12
"""How far ties lie above or below a photo's ground, as a share of the height."""
_LINKS_AT_ONCE = 256


def corrections(poses: Floats) -> Floats:
    """The rotation that takes a ray from where the tags have it to where the pose does."""
    angles = poses[..., 3:6].reshape(-1, 3)
    matrices: Floats = Rotation.from_euler("xyz", angles).as_matrix()
    return matrices.reshape(*poses.shape[:-1], 3, 3)


def in_batches(links: Links) -> Iterator[Links]:
    return (links[start : start + _LINKS_AT_ONCE] for start in range(0, len(links), _LINKS_AT_ONCE))


def residuals(ends: Floats, rays: Floats) -> Floats:
    """(links, ties, 4), in standard errors: the gap between a tie's two rays, east and north, and
    how far the tie lies above the ground of either photo. `ends` is (links, 2, POSE).

    A gap along the direction of parallax is mere relief, and counts for next to nothing. So roofs
    and trees do not bend the flight. That a photo has one ground for all its links is what keeps
    them to one scale.
    """
    gaps, reaches, heights = _gaps(ends, rays)
    parallax, height = reaches[:, 0] - reaches[:, 1], heights.mean(axis=1)[:, None, None]
    away = _meetings(ends, gaps, reaches, heights)[:, None] - ends[:, :, None, POSITION]
    grounds = ends[..., GROUND, None] + _dot(away, ends[:, :, None, SLOPE])[..., 0]
    above = (away[..., 2] + ends[..., 2:3] - grounds).swapaxes(1, 2) / (height * _RELIEF)

    gaps /= height * TIE_ERROR * _slant(reaches.mean(axis=1))
    stretch = _slant(parallax / TIE_ERROR)
    gaps -= parallax * _dot(gaps, parallax) / (TIE_ERROR**2 * stretch * (stretch + 1))
    return np.concatenate([gaps, above], axis=-1)


def tie_points(ends: Floats, rays: Floats) -> Floats:
    """(links, ties, 3): where the two rays of each tie pass closest."""
    return _meetings(ends, *_gaps(ends, rays))


def _meetings(ends: Floats, gaps: Floats, reaches: Floats, heights: Floats) -> Floats:
    """A hovering camera cannot tell how high a tie is, which then stays at the link's level."""
    parallax = reaches[:, 0] - reaches[:, 1]
    rise = _dot(gaps, parallax) / (_dot(parallax, parallax) + (TIE_ERROR / _RELIEF) ** 2)
    drop = heights[:, :1, None] - rise
    points: Floats = ends[:, :1, POSITION] + np.concatenate([reaches[:, 0] * drop, -drop], axis=-1)
    return points


def _gaps(ends: Floats, rays: Floats) -> tuple[Floats, Floats, Floats]:
    """Where the rays come down to the link's level, the first less the second."""
    reaches = reach(rays @ corrections(ends).swapaxes(-1, -2))
    heights = (ends[..., 2] - ends[..., GROUND].mean(axis=1, keepdims=True)).clip(min=0.5)
    landings = ends[:, :, None, :2] + reaches * heights[..., None, None]
    return landings[:, 0] - landings[:, 1], reaches, heights


def _dot(a: Floats, b: Floats) -> Floats:
    return a[..., :1] * b[..., :1] + a[..., 1:2] * b[..., 1:2]


def _slant(vectors: Floats) -> Floats:
    return np.sqrt(1 + _dot(vectors, vectors))
