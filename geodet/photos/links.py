"""Which photos overlap, and the tie points that link them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy.spatial import KDTree

from geodet.arrays import Floats, Ints, Table
from geodet.parallel import map_ahead
from geodet.photos.flight import Flight
from geodet.photos.keypoints import Keypoints, match, spread_out
from geodet.photos.lens import Lens
from geodet.photos.photo import Photo
from geodet.photos.rays import is_steep, reach
from geodet.progress import Progress, no_progress

TIE_POINTS = 32
MIN_INLIERS = 10
_CANDIDATES = 48
_SECTORS = 8
_STILL = 0.005  # as a share of the frame's width
PARALLAX = 0.04
"""How far relief may move a tie from where level ground would have it, as a share of the height."""


@dataclass(frozen=True)
class Links(Table):
    """One row a pair of photos that match."""

    pairs: Ints
    rays: Floats
    """(links, 2, TIE_POINTS, 3): from either photo, in the ground's axes as the tags have them."""
    weights: Floats
    """1, or less for a link that has few ties and repeats them."""
    turns: Floats
    """Radians anticlockwise that the second photo must turn to fit the first."""
    baselines: Floats
    """East and north from the first camera to the second, as the first photo shows it."""

    @classmethod
    def of(cls, rows: Sequence[tuple[object, ...]] = ()) -> Self:
        """From a tuple of the fields for each link."""
        if rows:
            return cls(*map(np.array, zip(*rows, strict=True)))
        empty = np.empty(0)
        return cls(
            np.empty((0, 2), int), np.empty((0, 2, TIE_POINTS, 3)), empty, empty, np.empty((0, 2))
        )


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


class _Link(NamedTuple):
    rays: Floats
    weight: float
    turn: float
    baseline: Floats


class Matcher:
    """Matches photos. `keypoints` loads a photo's by its key; only a few are held at a time."""

    def __init__(self, keypoints: Callable[[int], Keypoints], workers: int) -> None:
        self._load = keypoints
        self._workers = workers
        self._rays = lru_cache(4 * workers + 2 * _SECTORS)(self._load_rays)
        self._tried: dict[tuple[Photo, Photo], _Link | None] = {}

    def matches(
        self, first: tuple[int, Photo], second: tuple[int, Photo], hovering: bool = False
    ) -> Floats:
        """(2, n, 3): rays, in either camera's axes, to what looks alike in two keyed photos."""
        (rays_a, a), (rays_b, b) = (self._rays(key, photo.lens) for key, photo in (first, second))
        in_a, in_b = match(a.descriptors, b.descriptors)
        assert first[1].lens is not None
        still = np.hypot(*(a.pixels[in_a] - b.pixels[in_b]).T) < _STILL * first[1].lens.size[0]
        # What keeps its place in the frame is a propeller guard, a date stamp or dirt.
        if not hovering:
            in_a, in_b = in_a[~still], in_b[~still]
        return np.stack([rays_a[in_a], rays_b[in_b]])

    def links(self, flight: Flight, progress: Progress = no_progress) -> Links:
        """The links between `neighbours`. A pair is matched again only if its tags have changed."""

        def link(pair: Ints) -> _Link | None:
            first, second = ((flight.keys[index], flight.photos[index]) for index in pair)
            if (photos := (first[1], second[1])) not in self._tried:
                hovering = flight.distance_m(pair) <= np.hypot(*flight.gps_errors[pair])
                self._tried[photos] = _fit(flight, pair, self.matches(first, second, hovering))
            return self._tried[photos]

        pairs, rows = neighbours(flight), []
        with ThreadPoolExecutor(self._workers, thread_name_prefix="geodet-links") as pool:
            for pair, row in zip(
                pairs, map_ahead(pool, link, pairs, 4 * self._workers), strict=True
            ):
                rows += [(pair, *row)] if row else []
                progress(1 / len(pairs))
        return Links.of(rows)

    def _load_rays(self, key: int, lens: Lens) -> tuple[Floats, Keypoints]:
        found = self._load(key)
        return lens.rays(found.pixels).astype(np.float32), found


def count_distinct(points: Floats, height: float) -> int:
    """Count (n, 2) ground points, close ones as one: ORB finds a corner at several scales."""
    return len(np.unique(points // (PARALLAX * height) @ np.array([1, 1j])))


def _fit(flight: Flight, pair: Ints, matches: Floats) -> _Link | None:
    """A link, if enough matches agree on one turn and shift that GPS allows."""
    rays = (matches @ flight.rotations[pair].swapaxes(1, 2)).astype(np.float32)
    rays = rays.compress(is_steep(rays).all(axis=0), axis=1)
    if rays.shape[1] < MIN_INLIERS:
        return None
    height = flight.heights[pair[0]]
    first, second = reach(rays) * flight.heights[pair, None, None]
    fit, inliers = cv2.estimateAffinePartial2D(
        second, first, ransacReprojThreshold=PARALLAX * height
    )
    if fit is None:
        return None
    rays, first = rays[:, inliers.ravel() > 0], first[inliers.ravel() > 0]
    inlier_count = count_distinct(first, height)
    similarity, baseline = complex(*fit[:, 0]), fit[:, 2]
    by_gps = flight.distance_m(pair)
    slack = 3 * (np.hypot(*flight.gps_errors[pair]) + height * flight.tilt_errors[pair].max())
    lengths = sorted([np.hypot(*baseline), by_gps])
    if (
        inlier_count < MIN_INLIERS
        or not 0.5 < abs(similarity) < 2
        or lengths[1] > 2.5 * lengths[0] + slack
    ):
        return None
    chosen = np.resize(spread_out(first, 0.12 * height), TIE_POINTS)
    return _Link(
        rays[:, chosen], min(inlier_count / TIE_POINTS, 1), float(np.angle(similarity)), baseline
    )
