"""How well poses explain the ties between photos, and where those ties lie.

A pose is a row of east, north and up; radians of tilt about east and north and of turn about up,
all counted from the photo's tags; and the level of the ground that the photo shows.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from geodet.arrays import Floats
from geodet.photos.links import Links
from geodet.photos.rays import reach

POSITION, TILT, TURN, GROUND = slice(0, 3), slice(3, 5), 5, 6
TIE_ERROR = 0.003
"""In radians. It allows for a lens and a rolling shutter that the tags do not describe."""
_RELIEF = 0.12
"""How far ties lie above or below the ground's level, as a share of the height."""
_LINKS_AT_ONCE = 256


def corrections(poses: Floats) -> Floats:
    """The rotation that takes a ray from where the tags have it to where the pose does."""
    angles = poses[..., 3:6].reshape(-1, 3)
    matrices: Floats = Rotation.from_euler("xyz", angles).as_matrix()
    return matrices.reshape(*poses.shape[:-1], 3, 3)


def in_batches(links: Links) -> Iterator[Links]:
    return (links[start : start + _LINKS_AT_ONCE] for start in range(0, len(links), _LINKS_AT_ONCE))


def misfits(ends: Floats, rays: Floats) -> Floats:
    """(links, ties, 3), in standard errors: the gap between a tie's two rays, east and north, and
    how far the link's ties lie above its level. `ends` is (links, 2, 7).

    A gap along the direction of parallax is mere relief, and counts for next to nothing. So
    slopes, roofs and trees neither bend nor tilt the flight.
    """
    gaps, reaches, heights = _gaps(ends, rays)
    parallax = reaches[:, 0] - reaches[:, 1]
    gaps /= heights.mean(axis=1)[:, None, None]
    rise = _rise(gaps, parallax).mean(axis=1, keepdims=True) / _RELIEF
    gaps /= TIE_ERROR * _slant(reaches.mean(axis=1))
    stretch = _slant(parallax / TIE_ERROR)
    gaps -= parallax * _dot(gaps, parallax) / (TIE_ERROR**2 * stretch * (stretch + 1))
    return np.concatenate([gaps, np.broadcast_to(rise, stretch.shape)], axis=-1)


def tie_points(ends: Floats, rays: Floats) -> Floats:
    """(links, ties, 3): where the two rays of each tie pass closest."""
    gaps, reaches, heights = _gaps(ends, rays)
    drop = heights[:, :1, None] - _rise(gaps, reaches[:, 0] - reaches[:, 1])
    return ends[:, :1, POSITION] + np.concatenate([reaches[:, 0] * drop, -drop], axis=-1)


def _rise(gaps: Floats, parallax: Floats) -> Floats:
    """How far up the rays come closest. From a hovering camera, which cannot tell, it is 0."""
    rise: Floats = _dot(gaps, parallax) / (_dot(parallax, parallax) + (TIE_ERROR / _RELIEF) ** 2)
    return rise


def _gaps(ends: Floats, rays: Floats) -> tuple[Floats, Floats, Floats]:
    """Where the rays come down to the link's level, the first less the second."""
    reaches = reach(rays @ corrections(ends).swapaxes(-1, -2))
    heights = (ends[..., 2] - ends[..., GROUND].mean(axis=1, keepdims=True)).clip(min=0.5)
    landings = ends[:, :, None, :2] + reaches * heights[..., None, None]
    return landings[:, 0] - landings[:, 1], reaches, heights


def _dot(a: Floats, b: Floats) -> Floats:
    return a[..., :1] * b[..., :1] + a[..., 1:] * b[..., 1:]


def _slant(vectors: Floats) -> Floats:
    return np.sqrt(1 + _dot(vectors, vectors))
