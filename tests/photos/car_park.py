"""Mottled ground with rows of bright cars, 2.5 m apart, for the blob model."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from geodet.detection.api import detect_batch
from geodet.detection.destination import Destination
from geodet.detection.options import SearchOptions
from geodet.sources.finding import find_sources
from geodet.sources.source import ReadOptions
from tests.photos.simulator import Ground

PIXEL_M = 0.1
SIDE_PX = 2000
CARS = np.array([(east, north) for north in (-28, -6, 3, 27) for east in np.arange(-30, 31, 2.5)])


@cache
def _mottles():
    random = np.random.default_rng(0)
    layers = [random.normal(size=(SIDE_PX // n,) * 2).astype(np.float32) for n in (5, 12, 40)]
    grey = sum(cv2.resize(layer, (SIDE_PX, SIDE_PX)) for layer in layers)
    dark = (65 + 22 * grey).clip(0, 115).astype(np.uint8)
    # The model looks at green. With no bright band, a photo with no car would be brightened.
    return cv2.merge([2 * dark, dark, dark])


def car_park(cars=CARS, brightness=230, mottled=True, **ground):
    picture = _mottles().copy() if mottled else np.full_like(_mottles(), 60)
    for col, row in (np.reshape(cars, (-1, 2)) * (1, -1) / PIXEL_M + SIDE_PX / 2).astype(int):
        picture[row - 20 : row + 20, col - 8 : col + 8] = brightness
    return Ground(picture, PIXEL_M, **ground)


def summary(source, model):
    """What `--json` prints."""
    sources = find_sources(source, ReadOptions())
    return detect_batch(sources, SearchOptions(), model, Destination()).summary()


def errors_m(objects, cars=CARS):
    """How far each car is from the object for it, once there is exactly one object for each."""
    distances = cdist(cars, car_park().centres(objects))
    assert len(objects) == len(cars) == len(set(distances.argmin(axis=1)))
    return distances.min(axis=1)
