"""Random changes that make one survey look like many."""

import cv2
import numpy as np

from geodet.arrays import Floats, Pixels

_ZOOM = (0.62, 1.45)
_LEVELS = np.arange(256)[:, None] / 255


def random_pose(random: np.random.Generator) -> Floats:
    """A 2x2 matrix: quarter turns, mirroring, zoom and a little stretch.

    Other angles are left out because the box around a turned box is no longer tight.
    """
    zoom = np.exp(random.uniform(*np.log(_ZOOM)) + random.uniform(-0.07, 0.07, 2))
    linear: Floats = np.diag(zoom * random.choice([-1, 1], 2))
    return linear[::-1] if random.random() < 0.5 else linear


def recolour(rgb: Pixels, random: np.random.Generator) -> Pixels:
    """Other light, cameras and processing: exposure, cast, haze, shadow, blur and noise."""
    side = len(rgb)
    chance = random.random(6)
    # Turning colours about the grey axis changes hue; pulling them towards it, saturation.
    saturation = 0 if chance[0] < 0.05 else random.uniform(0.6, 1.5)
    turn = cv2.Rodrigues(np.full(3, random.normal(0, 0.09)))[0]
    rgb = cv2.transform(rgb, saturation * turn + (1 - saturation) / 3)

    if chance[1] < 0.15:
        shade = np.full_like(rgb, 255)
        darkness = random.uniform(0.4, 0.7) * np.array([235, 245, 275])
        outline = random.integers(-side // 4, side * 5 // 4, (4, 2), np.int32)
        cv2.fillPoly(shade, [outline], darkness.tolist())
        rgb = cv2.multiply(rgb, cv2.blur(shade, (3, 3)), scale=1 / 255)

    gain = np.exp(random.uniform(-0.3, 0.3) + random.normal(0, 0.04, 3))
    black = random.uniform(0, 0.3) if chance[2] < 0.2 else random.uniform(-0.1, 0.06)
    curve = black + (1 - black) * gain * _LEVELS ** np.exp(random.uniform(-0.3, 0.3))
    rgb = cv2.LUT(rgb, (255 * curve.clip(0, 1) + 0.5).astype(np.uint8)[None])

    if chance[3] < 0.2:
        rgb = cv2.GaussianBlur(rgb, (5, 5), random.uniform(0.4, 1.1))
    elif chance[3] < 0.55:  # imagery that was reduced from a finer source is this crisp
        amount = random.uniform(0.3, 1.5)
        rgb = cv2.addWeighted(rgb, 1 + amount, cv2.GaussianBlur(rgb, (3, 3), 0), -amount, 0)
    if chance[4] < 0.15:
        spread = random.integers(2, 12)
        noise = random.integers(-spread, spread + 1, rgb.shape, np.int16)
        rgb = cv2.add(rgb, noise, dtype=cv2.CV_8U)
    return rgb
