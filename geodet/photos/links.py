"""Which photos overlap, and the spots of ground that tie them together."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from scipy.spatial import KDTree

from geodet.arrays import Bools, Floats, Ints, Pixels
from geodet.parallel import map_ahead
from geodet.photos.flight import Flight
from geodet.photos.keypoints import Keypoints, match, spread_out
from geodet.photos.rays import is_steep, reach

TIES = 32
_LEAST_SPOTS = 10
_CANDIDATES = 48
_SECTORS = 8
_STILL = 0.005  # radians
_PARALLAX = 0.04
"""How far relief may move a tie from where level ground would have it, as a share of the height."""


@dataclass(frozen=True)
class Links:
    """One row a pair of photos that match. Points on the ground are complex: east + north j."""

    pairs: Ints
    rays: Floats
    """(links, 2, TIES, 3): each tie from either photo, in the ground's axes as the tags have it."""
    weights: Floats
    """1, or less for a link that has few ties and repeats them."""
    turns: Floats
    """Radians anticlockwise that the second photo must turn to fit the first."""
    baselines: Floats
    """East and north from the first camera to the second, as the first photo shows it."""

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, rows: Bools | slice) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


def neighbours(flight: Flight) -> Ints:
    """Pairs to try: each photo with the nearest in each direction that could overlap it.

    The nearest few would all lie on its own line of the flight, and leave the lines unjoined.
    """
    seen = [photo.seen_offsets for photo in flight.photos]
    middles = np.array([offsets.mean(axis=0) for offsets in seen])
    radii = np.array([np.hypot(*(s - m).T).max() for s, m in zip(seen, middles, strict=True)])
    middles += flight.positions[:, :2]
    count = min(_CANDIDATES, len(flight))
    distances, nearest = KDTree(middles).query(middles, list(range(1, count + 1)))
    pairs = set()
    for own, (distance, others) in enumerate(zip(distances, nearest, strict=True)):
        others = others[(others != own) & (distance < 0.7 * (radii[own] + radii[others]))]
        ways = (middles[others] - middles[own]) @ np.array([1, 1j])
        # Counted from the way to the nearest, so that a flight line runs through two sectors.
        sectors = np.round(np.angle(ways * ways[:1].conj()) / (2 * np.pi) * _SECTORS) % _SECTORS
        chosen = [*others[:4], *others[np.unique(sectors, return_index=True)[1]]]
        pairs |= {(min(own, other), max(own, other)) for other in chosen}
    return np.array(sorted(pairs), int).reshape(-1, 2)


def find_links(
    flight: Flight,
    keypoints: Callable[[int], Keypoints],
    workers: int,
    progress: Callable[[float], object],
) -> Links:
    """`keypoints` loads those of a photo by its key. Only a few photos' are held at a time."""

    @lru_cache(4 * workers + 2 * _SECTORS)
    def spots(index: int) -> tuple[Floats, Pixels]:
        found, photo = keypoints(flight.keys[index]), flight.photos[index]
        assert photo.lens is not None
        rays = photo.lens.rays(found.pixels) @ photo.rotation.T
        return rays[is_steep(rays)].astype(np.float32), found.descriptors[is_steep(rays)]

    def link(pair: Ints) -> tuple[Ints, Floats, float, float, Floats] | None:
        (first, first_looks), (second, second_looks) = map(spots, pair.tolist())
        in_first, in_second = match(first_looks, second_looks)
        return _fit(flight, pair, np.stack([first[in_first], second[in_second]]))

    pairs, rows = neighbours(flight), []
    with ThreadPoolExecutor(workers, thread_name_prefix="geodet-links") as pool:
        for row in map_ahead(pool, link, pairs, ahead=4 * workers):
            rows += [row] if row else []
            progress(1 / len(pairs))
    if not rows:
        return Links(
            pairs[:0], np.empty((0, 2, TIES, 3)), np.empty(0), np.empty(0), pairs[:0] * 1.0
        )
    return Links(*map(np.array, zip(*rows, strict=True)))


def _fit(
    flight: Flight, pair: Ints, rays: Floats
) -> tuple[Ints, Floats, float, float, Floats] | None:
    """A row of `Links`, if enough matches agree on one turn and shift that GPS allows."""
    by_gps = np.hypot(*np.subtract(*flight.positions[pair, :2]))
    gps_error = np.hypot(*flight.gps_errors[pair])
    if by_gps > gps_error:
        # What keeps its place in the frame is a propeller guard, a date stamp or dirt.
        moved = np.linalg.norm(np.subtract(*(rays @ flight.rotations[pair])), axis=1)
        rays = rays.compress(moved > _STILL, axis=1)
    if rays.shape[1] < _LEAST_SPOTS:
        return None
    height = flight.heights[pair[0]]
    first, second = reach(rays) * flight.heights[pair, None, None]
    fit, agree = cv2.estimateAffinePartial2D(
        second, first, ransacReprojThreshold=_PARALLAX * height
    )
    if fit is None:
        return None
    rays, first = rays[:, agree.ravel() > 0], first[agree.ravel() > 0]
    # One corner is found at several scales, so what counts is the number of separate spots.
    spots = len(np.unique(first // (_PARALLAX * height) @ np.array([1, 1j])))
    similarity, baseline = complex(*fit[:, 0]), fit[:, 2]
    slack = 3 * (gps_error + height * flight.tilt_errors[pair].max())
    lengths = sorted([np.hypot(*baseline), by_gps])
    if (
        spots < _LEAST_SPOTS
        or not 0.5 < abs(similarity) < 2
        or lengths[1] > 2.5 * lengths[0] + slack
    ):
        return None
    chosen = np.resize(spread_out(first, 0.12 * height), TIES)
    return pair, rays[:, chosen], min(spots / TIES, 1), float(np.angle(similarity)), baseline
