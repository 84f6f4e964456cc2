"""Testing a flight's pitch and height tags on a few pairs of photos, before all are linked.

Seen from the right pitch, two photos of the same ground differ only by a turn and a shift. The
length of that shift, against GPS, gives the height.
"""

from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from geodet.arrays import Floats, Ints
from geodet.photos.flight import Flight
from geodet.photos.links import MIN_INLIERS, PARALLAX, Matcher
from geodet.photos.photo import Attitude, Photo
from geodet.photos.rays import is_steep, reach

_PAIRS = 8
_PITCHES = range(-90, -19, 5)
_PITCH_GROUP_DEGREES = 15
_CLEARLY_BETTER = 1.5
_WRONG_HEIGHT_FACTOR = 1.4


def corrected_tags(flight: Flight, matcher: Matcher) -> dict[int, Photo]:
    """The photos whose pitch or height the matches contradict, by key, with better guesses."""
    corrected = {}
    keyed = list(zip(flight.keys, flight.photos, strict=True))
    for group in _groups(flight):
        sample = [(p, matcher.matches(keyed[p[0]], keyed[p[1]])) for p in _pairs(flight, group)]
        sample = [(pair, rays) for pair, rays in sample if rays.shape[1] >= 2 * MIN_INLIERS]
        if not sample:
            continue
        pitch, fits = _best_pitch(flight, sample)
        factor = _height_factor(flight, np.array([pair for pair, _ in sample]), fits)
        if pitch is None and factor == 1:
            continue
        for index in group:
            photo = replace(flight.photos[index], height_m=float(flight.heights[index] * factor))
            if pitch is not None:
                yaw = photo.attitude.yaw if photo.attitude else 0
                photo = replace(photo, matched_attitude=Attitude(yaw, pitch, 0, gimbal=True))
            corrected[flight.keys[index]] = photo
    return corrected


def _groups(flight: Flight) -> list[Ints]:
    """Photos with one lens and about one tagged pitch, whose tags would be wrong alike."""
    groups = defaultdict(list)
    for index, photo in enumerate(flight.photos):
        tilt = np.degrees(np.arccos(-photo.rotation[2, 2].clip(-1, 1)))
        tagged = photo.attitude and round(tilt / _PITCH_GROUP_DEGREES)
        groups[photo.camera, photo.lens, tagged].append(index)
    return [np.array(group) for group in groups.values() if len(group) > 1]


def _pairs(flight: Flight, group: Ints) -> Ints:
    """Photos from all over the group, each with the nearest that is not from the same place."""
    places = flight.positions[group, :2]
    chosen = np.unique(np.linspace(0, len(group) - 1, _PAIRS).astype(int))
    distances, nearest = KDTree(places).query(places[chosen], min(len(group), 16))
    apart = distances > 2 * flight.photos[group[0]].gps_error_m
    others = nearest[np.arange(len(chosen)), apart.argmax(axis=1)]
    pairs = np.column_stack([chosen, others])[apart.any(axis=1)]
    rows: Ints = np.unique(np.sort(pairs), axis=0)
    return group[rows]


def _best_pitch(flight: Flight, sample: list[tuple[Ints, Floats]]) -> tuple[int | None, Floats]:
    """The pitch that fits best, or None if the tags do; and each pair's `_fit` at it."""
    tagged = np.array([_fit(rays, flight.rotations[pair]) for pair, rays in sample])
    if tagged[:, 0].sum() * _CLEARLY_BETTER > sum(rays.shape[1] for _, rays in sample):
        return None, tagged
    trials = {}
    for pitch in _PITCHES:
        rotations = np.array([Attitude(0, pitch, 0, gimbal=True).rotation] * 2)
        trials[pitch] = np.array([_fit(rays, rotations) for _, rays in sample])
    best = max(trials, key=lambda pitch: trials[pitch][:, 0].sum())
    if trials[best][:, 0].sum() > _CLEARLY_BETTER * tagged[:, 0].sum() + 2 * MIN_INLIERS:
        return best, trials[best]
    return None, tagged


def _fit(matches: Floats, rotations: Floats) -> tuple[int, float]:
    """How many matches agree closely on a turn and a shift, and that shift in heights."""
    rays = matches @ rotations.swapaxes(1, 2)
    first, second = reach(rays.compress(is_steep(rays).all(axis=0), axis=1))
    if len(first) < MIN_INLIERS:
        return 0, 0
    fit, inliers = cv2.estimateAffinePartial2D(
        second, first, ransacReprojThreshold=PARALLAX / 4, maxIters=200
    )
    if fit is None or not 0.8 < np.hypot(*fit[:, 0]) < 1.25:
        return 0, 0
    return int(inliers.sum()), float(np.hypot(*fit[:, 2]))


def _height_factor(flight: Flight, pairs: Ints, fits: Floats) -> float:
    """What to multiply the heights by; 1 unless most pairs agree that they are far off."""
    sound = (fits[:, 0] >= MIN_INLIERS) & (fits[:, 1] > PARALLAX)
    pairs, shifts = pairs[sound], fits[sound, 1]
    if len(pairs) < 2:  # one pair cannot tell a wrong height from a wrong position
        return 1
    by_gps = np.array([flight.distance_m(pair) for pair in pairs])
    logs = np.log(by_gps / (shifts * flight.heights[pairs[:, 0]]))
    far_off = np.sign(np.median(logs)) * logs > np.log(_WRONG_HEIGHT_FACTOR)
    return float(np.exp(np.median(logs))) if far_off.mean() > 0.7 else 1
