"""Where rays meet level ground. Every function broadcasts over leading axes."""

import math

import numpy as np

from geodet.arrays import Bools, Floats

LEAST_DIP_DEGREES = 15
"""Any nearer to the horizon, each degree of error moves a point by a quarter of the height."""
_LEAST_DIP = math.tan(math.radians(LEAST_DIP_DEGREES))


def is_steep(rays: Floats) -> Bools:
    """Whether rays, in the ground's axes, look far enough below the horizon to be placed."""
    steep: Bools = -rays[..., 2] > _LEAST_DIP * np.hypot(rays[..., 0], rays[..., 1])
    return steep


def reach(rays: Floats) -> Floats:
    """Metres east and north that rays go for each metre down. Shallow ones are cut short."""
    drop = np.maximum(-rays[..., 2], _LEAST_DIP * np.hypot(rays[..., 0], rays[..., 1]))
    metres: Floats = rays[..., :2] / drop[..., None].clip(min=1e-9)
    return metres


def on_level(cameras: Floats, rays: Floats, levels: Floats | float) -> Floats:
    """East and north of where rays from the positions `cameras` come down to `levels`."""
    return cameras[..., :2] + reach(rays) * (cameras[..., 2] - levels)[..., None]
