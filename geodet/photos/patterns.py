"""Linking photos by the pattern of their boxes, where the ground is too plain for keypoints.

Points on the ground are complex here: metres east + north j of the camera.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geodet.arrays import Bools, Floats, Ints
from geodet.boxes import Detections
from geodet.photos.adjustment import Cameras
from geodet.photos.flight import Flight
from geodet.photos.links import TIE_POINTS, Links
from geodet.photos.rays import is_steep, reach

Points = NDArray[np.complexfloating]

_NEAR_TURNS = np.radians(np.arange(-12, 13, 1.5))
_HALF_CIRCLE = np.radians(np.arange(-90, 90, 1.5))
_LEAST_BOXES, _LEAST_BOXES_AT_ANY_TURN = 3, 5
_MOST_BOXES = 300
_TOLERANCE = 0.015  # as a share of the height
_SHIFTS_TRIED = 10
_MOST_UNPAIRED = 0.4  # for each pair of boxes


class _Pattern(NamedTuple):
    """The whole boxes of one photo."""

    rays: Floats
    """In the ground's axes as the tags have them, as in a link."""
    points: Points
    """As the adjusted camera has them."""
    outline: Floats
    """Of the ground in which a box would be whole."""

    def shows(self, points: Points) -> Bools:
        return np.array(
            [cv2.pointPolygonTest(self.outline, (p.real, p.imag), False) > 0 for p in points]
        )


class _Fit(NamedTuple):
    """`turn * point + shift` takes the second photo's points to the first's."""

    turn: complex
    shift: complex
    rows: Ints
    """(2, n): the boxes that it pairs."""
    unpaired: int
    """Boxes with no partner, on ground that both photos show."""


def link_by_boxes(
    flight: Flight, cameras: Cameras, pairs: Ints, found: Sequence[Detections]
) -> Links:
    """Links for those of `pairs` whose boxes fit in one way only. `found` has one entry a photo."""
    patterns = {
        row: _pattern(flight, cameras, row, found[row]) for row in np.unique(pairs).tolist()
    }
    links = []
    for pair in pairs:
        first, second = (patterns[row] for row in pair)
        if (fit := _best_fit(flight, cameras, pair, first, second)) is None:
            continue
        count = fit.rows.shape[1]
        ties = fit.rows[:, np.linspace(0, count, TIE_POINTS, endpoint=False).astype(int)]
        rays = np.stack([first.rays[ties[0]], second.rays[ties[1]]])
        turn, shift = _similarity(*reach(rays) @ np.array([1, 1j]) * flight.heights[pair, None])
        links.append(
            (pair, rays, min(count / TIE_POINTS, 1), np.angle(turn), [shift.real, shift.imag])
        )
    return Links.of(links)


def _pattern(flight: Flight, cameras: Cameras, row: int, found: Detections) -> _Pattern:
    photo, height, rotation = flight.photos[row], cameras.heights[row], cameras.rotations[row]
    assert photo.lens is not None
    boxes = found.boxes[np.flatnonzero(~found.boxes.cut_axes(photo.lens.size).any(axis=1))]
    rays = photo.lens.rays(boxes.centres)
    rays = rays[is_steep(rays @ rotation.T)]
    margin = 0.7 * np.median(boxes.lengths) if len(boxes) else 0
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    corners = photo.lens.rays(margin + square * (np.array(photo.lens.size) - 2 * margin))
    outline = (reach(corners @ rotation.T) * height).astype(np.float32)
    points = reach(rays @ rotation.T) @ np.array([1, 1j]) * height
    return _Pattern(rays @ photo.rotation.T, points, outline)


def _best_fit(
    flight: Flight, cameras: Cameras, pair: Ints, first: _Pattern, second: _Pattern
) -> _Fit | None:
    """Near the headings that the photos have, or at any turn if no link has tested those."""
    if max(len(first.points), len(second.points)) > _MOST_BOXES:
        return None
    by_gps = complex(*np.subtract(*cameras.positions[pair[::-1], :2]))
    slack = 3 * np.hypot(*flight.gps_errors[pair]) + 0.1 * abs(by_gps)
    tolerance = _TOLERANCE * cameras.heights[pair[0]]

    def fits(turns: Floats, least: int, error: Callable[[Points], Floats]) -> list[_Fit]:
        if min(len(first.points), len(second.points)) < least:
            return []
        ballots = []
        for turn in np.exp(1j * turns):
            shifts = np.subtract.outer(first.points, turn * second.points).ravel()
            ballots.append((*_vote(shifts[error(shifts) < slack], 2 * tolerance), turn))
        _, likeliest, turn = max(ballots, key=lambda ballot: ballot[0])
        refined = filter(None, (_refine(first, second, turn, s, tolerance) for s in likeliest))
        return [f for f in refined if f.rows.shape[1] >= max(least, f.unpaired / _MOST_UNPAIRED)]

    def off_length(shifts: Points) -> Floats:
        return np.abs(np.abs(shifts) - abs(by_gps))

    found = []
    if cameras.placed[pair].all():
        found = fits(_NEAR_TURNS, _LEAST_BOXES, lambda shifts: np.abs(shifts - by_gps))
    if not found and not cameras.links[pair].all():
        # Rows of cars also fit when turned round, so each half of the circle gives its best.
        for turns in (_HALF_CIRCLE, _HALF_CIRCLE + np.pi):
            found += fits(turns, _LEAST_BOXES_AT_ANY_TURN, off_length)
    return _sole_best(found, tolerance) if found else None


def _vote(shifts: Points, cell: float) -> tuple[int, Points]:
    """The most shifts in any one grid cell, and the mean shift of each of the fullest cells."""
    _, cells, votes = np.unique(np.round(shifts / cell), return_inverse=True, return_counts=True)
    sums: Points = np.zeros(len(votes), complex)
    np.add.at(sums, cells, shifts)
    sums /= votes
    return votes.max(initial=0), sums[np.argsort(-votes, kind="stable")[:_SHIFTS_TRIED]]


def _refine(
    first: _Pattern, second: _Pattern, turn: complex, shift: complex, tolerance: float
) -> _Fit | None:
    """Pair the boxes that lie close, fit to those pairs, and repeat."""
    for limit in (1.3 * tolerance, tolerance, 0.7 * tolerance):
        gaps = np.abs(np.subtract.outer(first.points, turn * second.points + shift))
        nearest = np.minimum.outer(gaps.min(axis=1), gaps.min(axis=0))
        rows = np.array(np.nonzero(gaps <= nearest.clip(max=limit)))
        if rows.shape[1] < _LEAST_BOXES:
            return None
        turn, shift = _similarity(first.points[rows[0]], second.points[rows[1]])
    if not 0.9 < abs(turn) < 1.1:
        return None
    unpaired = second.shows((np.delete(first.points, rows[0]) - shift) / turn).sum()
    unpaired += first.shows(turn * np.delete(second.points, rows[1]) + shift).sum()
    return _Fit(turn, shift, rows, int(unpaired))


def _similarity(first: Points, second: Points) -> tuple[complex, complex]:
    """The turn, with a scale, and the shift that best take `second` to `first`."""
    terms = np.column_stack([second, np.ones(len(second))])
    turn, shift = np.linalg.lstsq(terms, first, rcond=None)[0]
    return turn, shift


def _sole_best(fits: list[_Fit], tolerance: float) -> _Fit | None:
    """None if another shift fits as well, as one does along an endless row of parked cars."""
    best = min(fits, key=lambda fit: (fit.unpaired + 0.5) / fit.rows.shape[1])
    rivals = (
        fit
        for fit in fits
        if (abs(fit.shift - best.shift) > tolerance or abs(fit.turn - best.turn) > 1)
    )
    return None if any(fit.unpaired <= best.unpaired for fit in rivals) else best
