"""What a photo says about where it was taken."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from geodet.arrays import Floats
from geodet.errors import Message
from geodet.photos.earth import to_degrees
from geodet.photos.lens import Lens
from geodet.photos.rays import is_steep, reach

NEAR_HORIZON = "too near the horizon"
NO_HEIGHT = Message("no height above ground, which $height_m can give", "height_m")
CROPPED = "cropped, so its lens data no longer fit, and no other photo matches it"
_OBLIQUE_DEGREES = 17  # between the common settings of 15 and 20, so a flight is treated alike
_LEAST_LONE_DIP = np.sin(np.radians(40))
_MOST_DEPTH = 2  # as a multiple of the height
_NED_TO_GROUND = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
_CAMERA_TO_BODY = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])


class Attitude(NamedTuple):
    """Degrees about down, right and forward, in that order."""

    yaw: float
    pitch: float
    roll: float
    gimbal: bool
    """A gimbal looks down at pitch -90. A camera fixed in an airframe does so at 0."""

    @property
    def rotation(self) -> Floats:
        """From the camera's axes to the ground's."""
        turns = [(0, 0, self.yaw), (0, self.pitch, 0), (self.roll, 0, 0)]
        turns += [] if self.gimbal else [(0, -90, 0)]
        steps = [cv2.Rodrigues(np.radians(np.array(turn, float)))[0] for turn in turns]
        rotation: Floats = np.linalg.multi_dot([_NED_TO_GROUND, *steps, _CAMERA_TO_BODY])
        return rotation

    @classmethod
    def of(cls, rotation: Floats) -> Self:
        """The angles of a rotation from the camera's axes to the ground's."""
        body = _NED_TO_GROUND.T @ rotation @ np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]).T
        yaw, roll = np.arctan2(body[1, 0], body[0, 0]), np.arctan2(body[2, 1], body[2, 2])
        pitch = np.arctan2(-body[2, 0], np.hypot(*body[2, 1:]))
        return cls(math.degrees(yaw), math.degrees(pitch), math.degrees(roll), gimbal=False)


def heading(rotations: Floats) -> Floats:
    """Degrees from north of the way that the frame's top and the lens point together.

    Unlike a yaw, it is well defined at any tilt.
    """
    ways = rotations @ np.array([0, -1, 1])
    degrees: Floats = np.degrees(np.arctan2(ways[..., 0], ways[..., 1]))
    return degrees


def is_oblique(rotation: Floats) -> bool:
    """Whether a camera is clearly tilted away from straight down."""
    return bool(-rotation[2, 2] < math.cos(math.radians(_OBLIQUE_DEGREES)))


@dataclass(frozen=True)
class Photo:
    """None stands for what the camera did not record."""

    path: str
    camera: str
    lon_lat: tuple[float, float] | None
    gps_error_m: float
    height_m: float | None
    """Above the ground, or above take-off."""
    attitude: Attitude | None
    lens: Lens | None
    taken: datetime | None
    matched_attitude: Attitude | None = None
    """What matches with other photos suggest, where they contradict `attitude`."""
    relocated: bool = False
    """Whether its position comes from matches with other photos instead of from GPS."""

    @cached_property
    def rotation(self) -> Floats:
        """With no attitude, straight down: a first guess, for its neighbours to correct."""
        return (self.matched_attitude or self.attitude or Attitude(0, 0, 0, gimbal=False)).rotation

    @cached_property
    def frame(self) -> Floats:
        """A grid of rays over the frame, in the camera's axes."""
        assert self.lens is not None
        return self.lens.grid(7)

    @cached_property
    def ground_rays(self) -> Floats:
        """Those rays of `frame` that can be placed, in the ground's axes."""
        rays: Floats = self.frame.reshape(-1, 3) @ self.rotation.T
        return rays[is_steep(rays)]

    @property
    def is_scenic(self) -> bool:
        """Whether it looks out towards the horizon more than down at the ground."""
        all_steep = len(self.ground_rays) == self.frame.size // 3
        return bool(not all_steep and -self.rotation[2, 2] < _LEAST_LONE_DIP)

    @property
    def doubt(self) -> str | None:
        """Why its tags are not enough to place it without a match, if so."""
        if self.lens is not None and self.lens.cropped:
            return CROPPED
        return NEAR_HORIZON if self.is_scenic else None

    def depth_m(self, height_m: float, rotation: Floats) -> float:
        """The usual distance to the ground along the camera's axis, in a given pose."""
        rays = self.frame.reshape(-1, 3) @ rotation.T
        drops = -rays[is_steep(rays), 2]
        return height_m / max(float(np.median(drops)) if len(drops) else 0, 1 / _MOST_DEPTH)

    def gsd_cm_at(self, depth_m: float) -> tuple[float, float]:
        assert self.lens is not None
        return 100 * depth_m / self.lens.focal_px[0], 100 * depth_m / self.lens.focal_px[1]

    @property
    def gsd_cm(self) -> tuple[float, float] | None:
        """The usual ground width and height of a pixel, if the tags tell it."""
        if self.height_m is None or self.lens is None or self.lens.cropped:
            return None
        return self.gsd_cm_at(self.depth_m(self.height_m, self.rotation))

    @property
    def seen_offsets(self) -> Floats:
        """Points all over the ground that it shows, east and north of the camera."""
        assert self.height_m is not None
        rays = self.ground_rays if len(self.ground_rays) else self.frame[-1] @ self.rotation.T
        return reach(rays) * self.height_m

    @property
    def radius_m(self) -> float:
        """How far from the camera it may show ground, whatever its true heading, with room."""
        return 1.5 * float(np.hypot(*self.seen_offsets.T).max())

    @property
    def surroundings(self) -> Floats:
        """The corners of a square of `radius_m`, in degrees."""
        assert self.lon_lat is not None
        return to_degrees(
            self.lon_lat, np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * self.radius_m
        )

    @property
    def obstacle(self) -> Message | str | None:
        """Why it cannot be placed even with the help of its neighbours, if so."""
        if self.lon_lat is None:
            return "no GPS position"
        if self.lens is None:
            return "no focal length, or a fisheye or panorama"
        if self.height_m is None:
            return NO_HEIGHT
        return None
