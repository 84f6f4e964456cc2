"""What a photo says about where it was taken."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from geodet.arrays import Floats
from geodet.errors import Message
from geodet.photos.earth import to_degrees
from geodet.photos.lens import Lens
from geodet.photos.rays import is_steep, reach

NEAR_HORIZON = "too near the horizon"
NO_HEADING = "no heading, in its tags or from overlapping photos"
NO_HEIGHT = Message("no height above ground, which $height_m can give", "height_m")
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


@dataclass(frozen=True)
class Photo:
    """None stands for what the camera did not record."""

    camera: str
    lon_lat: tuple[float, float] | None
    gps_error_m: float
    height_m: float | None
    """Above the ground, or above take-off."""
    attitude: Attitude | None
    lens: Lens | None
    taken: datetime | None

    @cached_property
    def rotation(self) -> Floats:
        """With no attitude, straight down: a first guess, for its neighbours to correct."""
        return (self.attitude or Attitude(0, 0, 0, gimbal=False)).rotation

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
    def depth_m(self) -> float | None:
        """The usual distance to the ground along the camera's axis."""
        if self.height_m is None or self.lens is None or not len(self.ground_rays):
            return None
        return self.height_m / float(np.median(-self.ground_rays[:, 2]))

    @property
    def gsd_cm(self) -> tuple[float, float] | None:
        if self.lens is None or (depth := self.depth_m) is None:
            return None
        return 100 * depth / self.lens.focal_px[0], 100 * depth / self.lens.focal_px[1]

    @property
    def seen_offsets(self) -> Floats:
        """Points all over the ground that it shows, east and north of the camera."""
        assert self.height_m is not None
        return reach(self.ground_rays) * self.height_m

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
        return None if len(self.ground_rays) else NEAR_HORIZON
