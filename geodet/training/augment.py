"""Random changes that make one survey look like many."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator

from geodet.arrays import Bools, Floats, Pixels
from geodet.boxes import GroundTruth

_ZOOM = (0.62, 1.45)
_LEVELS = np.arange(256)[:, None] / 255


@dataclass(frozen=True)
class Sample:
    """A square crop with its labels."""

    rgb: Pixels
    valid: Bools
    truth: GroundTruth


Step: TypeAlias = Callable[[Sample, Generator], Sample]


def random_pose(random: Generator, any_angle: bool) -> Floats:
    """A 2x2 matrix that mirrors, zooms and turns a crop as it is cut.

    The box around a turned upright box is no longer tight, so without `any_angle` it makes only
    quarter turns, and stretches a little instead.
    """
    zoom = np.exp(random.uniform(*np.log(_ZOOM)))
    linear: Floats = np.diag(zoom * random.choice([-1, 1], 2))
    if any_angle:
        turned: Floats = linear @ cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), 1)[:, :2]
        return turned
    linear *= np.exp(random.uniform(-0.07, 0.07, 2))
    return linear[::-1] if random.random() < 0.5 else linear


def shift_hue(sample: Sample, random: Generator) -> Sample:
    # Turning colours about the grey axis changes hue; pulling them towards it, saturation.
    saturation = 0 if random.random() < 0.05 else random.uniform(0.6, 1.5)
    turn = cv2.Rodrigues(np.full(3, random.normal(0, 0.09)))[0]
    return replace(sample, rgb=cv2.transform(sample.rgb, saturation * turn + (1 - saturation) / 3))


def cast_shadow(sample: Sample, random: Generator) -> Sample:
    side, shade = len(sample.rgb), np.full_like(sample.rgb, 255)
    darkness = random.uniform(0.4, 0.7) * np.array([235, 245, 275])
    outline = random.integers(-side // 4, side * 5 // 4, (4, 2), np.int32)
    cv2.fillPoly(shade, [outline], darkness.tolist())
    return replace(sample, rgb=cv2.multiply(sample.rgb, cv2.blur(shade, (3, 3)), scale=1 / 255))


def change_exposure(sample: Sample, random: Generator) -> Sample:
    """Gain, colour cast, gamma and, at times, haze."""
    gain = np.exp(random.triangular(-0.6, 0, 0.8) + random.normal(0, 0.04, 3))
    black = random.uniform(0, 0.45) if random.random() < 0.2 else random.uniform(-0.1, 0.06)
    curve = black + (1 - black) * gain * _LEVELS ** np.exp(random.uniform(-0.3, 0.3))
    table = (255 * curve.clip(0, 1) + 0.5).astype(np.uint8)
    return replace(sample, rgb=cv2.LUT(sample.rgb, table[None]))


def change_sharpness(sample: Sample, random: Generator) -> Sample:
    rgb = sample.rgb
    if random.random() < 0.36:
        return replace(sample, rgb=cv2.GaussianBlur(rgb, (5, 5), random.uniform(0.4, 1.1)))
    amount = random.uniform(0.3, 1.5)  # imagery that was reduced from a finer source is this crisp
    blurred = cv2.GaussianBlur(rgb, (3, 3), 0)
    return replace(sample, rgb=cv2.addWeighted(rgb, 1 + amount, blurred, -amount, 0))


def add_noise(sample: Sample, random: Generator) -> Sample:
    spread = random.integers(2, 12)
    noise = random.integers(-spread, spread + 1, sample.rgb.shape, np.int16)
    return replace(sample, rgb=cv2.add(sample.rgb, noise, dtype=cv2.CV_8U))


def blank_invalid(sample: Sample, _: Generator) -> Sample:
    """Where there is no imagery stays black, as it is in detection."""
    return replace(sample, rgb=cv2.copyTo(sample.rgb, sample.valid.view(np.uint8)))


STEPS: list[tuple[Step, float]] = [
    (shift_hue, 1),
    (cast_shadow, 0.15),
    (change_exposure, 1),
    (change_sharpness, 0.55),
    (add_noise, 0.15),
    (blank_invalid, 1),
]
"""In order, each with the share of samples that it is applied to."""


def augmented(sample: Sample, random: Generator) -> Sample:
    for step, share in STEPS:
        if random.random() < share:
            sample = step(sample, random)
    return sample
