"""Finding by its picture where a photo belongs, when its tags led to no match."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from geodet.arrays import Floats, Ints
from geodet.photos.adjustment import Cameras
from geodet.photos.earth import to_degrees, to_offsets
from geodet.photos.flight import Flight
from geodet.photos.links import MIN_INLIERS, PARALLAX, Matcher, count_distinct
from geodet.photos.photo import Attitude, Photo
from geodet.photos.rays import is_steep, on_level

_MIN_INLIERS = 2 * MIN_INLIERS
"""More than a link needs, as GPS does not vouch for this match."""
_NEAREST = 4
_WIDE_SEARCH = 400
"""Pairs that lone photos may try between them, once their neighbours have failed."""


class _PosedPhoto(NamedTuple):
    """One photo of an adjusted flight."""

    flight: Flight
    cameras: Cameras
    row: int

    @property
    def key(self) -> int:
        return self.flight.keys[self.row]

    @property
    def photo(self) -> Photo:
        return self.flight.photos[self.row]


def relocate(
    day: Sequence[tuple[Flight, Cameras]], off_track: set[int], matcher: Matcher
) -> dict[int, Photo]:
    """The photos of one day that belong elsewhere than their tags say, by key, put there.

    Each block of linked photos, be it a single one, is tried against the larger blocks.
    `off_track` has the keys of photos whose GPS is suspect, which are the first to give way.
    """
    blocks = sorted(_blocks(day), key=lambda block: (-len(block), block[0].key in off_track))
    wide = _WIDE_SEARCH // max(sum(len(block) == 1 for block in blocks), 1)
    anchors: list[_PosedPhoto] = []
    moved: dict[int, Photo] = {}
    for block in blocks:
        if len(block) == 1:
            found = _move_photo(block[0], anchors, matcher, wide)
        else:
            found = _move_block(block, anchors, matcher)
        moved |= found
        if not found:
            anchors += [view for view in block if _can_anchor(view)]
    return moved


def _blocks(day: Sequence[tuple[Flight, Cameras]]) -> Iterator[list[_PosedPhoto]]:
    for flight, cameras in day:
        for block in np.unique(cameras.blocks):
            rows = np.flatnonzero(cameras.blocks == block).tolist()
            yield [_PosedPhoto(flight, cameras, row) for row in rows]


def _can_anchor(view: _PosedPhoto) -> bool:
    is_linked = view.cameras.links[view.row] > 0
    return bool(view.cameras.placed[view.row] and (is_linked or not view.photo.doubt))


def _move_photo(
    view: _PosedPhoto, anchors: list[_PosedPhoto], matcher: Matcher, wide: int
) -> dict[int, Photo]:
    spread = np.unique(np.linspace(0, len(anchors) - 1, min(wide, len(anchors))).astype(int))
    for rows in (_likeliest(view, anchors), spread):
        if photo := _best_pose(view, [anchors[row] for row in rows], matcher):
            return {view.key: photo}
    return {}


def _move_block(
    block: list[_PosedPhoto], anchors: list[_PosedPhoto], matcher: Matcher
) -> dict[int, Photo]:
    """GPS that jumps and stays off leaves a block, which moves as one."""
    # At another site, it takes a clear majority to overrule the GPS of a whole block.
    anchors = [a for a in anchors if a.flight is block[0].flight or len(a.flight) > len(block)]
    for view in (block[0], block[-1], block[len(block) // 2]):
        tried = [anchors[row] for row in _likeliest(view, anchors)]
        if (photo := _best_pose(view, tried, matcher)) is None:
            continue
        assert photo.lon_lat is not None and view.photo.lon_lat is not None
        offsets = to_offsets(view.photo.lon_lat, np.array([v.photo.lon_lat for v in block]))
        places = to_degrees(photo.lon_lat, offsets).tolist()
        moved = {
            each.key: replace(each.photo, lon_lat=(lon, lat), relocated=True)
            for each, (lon, lat) in zip(block, places, strict=True)
        }
        shift = to_offsets(view.photo.lon_lat, np.array([photo.lon_lat]))
        if np.linalg.norm(shift) < 5 * view.flight.gps_errors[view.row]:
            moved = {}
        return moved | {view.key: photo}
    return {}


def _likeliest(view: _PosedPhoto, anchors: list[_PosedPhoto]) -> Ints:
    """The anchors that are nearest in the order of the files, and nearest by GPS."""
    if not anchors:
        return np.empty(0, int)
    in_order = np.abs(np.array([anchor.key for anchor in anchors]) - view.key)
    by_gps = np.hypot(*(np.array([a.photo.lon_lat for a in anchors]) - view.photo.lon_lat).T)
    return np.union1d(np.argsort(in_order)[:_NEAREST], np.argsort(by_gps)[:_NEAREST])


def _best_pose(view: _PosedPhoto, anchors: list[_PosedPhoto], matcher: Matcher) -> Photo | None:
    """The photo with the pose that its best match gives it, if any is good enough."""
    poses = (_resect(view, anchor, matcher) for anchor in anchors)
    return max(filter(None, poses), key=lambda pose: pose[0], default=(0, None))[1]


def _resect(view: _PosedPhoto, anchor: _PosedPhoto, matcher: Matcher) -> tuple[int, Photo] | None:
    """Pose the photo from its matches with the anchor. Returns the inlier count and the photo."""
    flight, cameras, row = anchor
    seen, rays = matcher.matches((view.key, view.photo), (anchor.key, anchor.photo))
    rays = rays @ cameras.rotations[row].T
    seen, rays = seen[is_steep(rays), :2].astype(float), rays[is_steep(rays)]
    if len(rays) < _MIN_INLIERS:
        return None
    origins, level = np.tile(cameras.positions[row], (len(rays), 1)), cameras.levels[row]
    levels = cameras.terrain.levels_along(origins, rays, np.full(len(rays), level))
    ground = np.column_stack([on_level(origins, rays, levels), levels])
    height = origins[0, 2] - level
    if (pose := _pose(ground - origins[0], seen, PARALLAX * height)) is None:
        return None
    position, rotation = pose[0] + origins[0], pose[1]

    aims = np.column_stack([seen, np.ones(len(seen))]) @ rotation.T
    gaps = np.hypot(*(on_level(position, aims, levels) - ground[:, :2]).T)
    inlier_count = count_distinct(ground[gaps < PARALLAX * height, :2], height)
    if inlier_count < _MIN_INLIERS or position[2] < max(level + 0.2 * height, 0.2 * height):
        return None
    return inlier_count, replace(
        view.photo,
        lon_lat=tuple(flight.to_degrees(position[:2]).tolist()),
        height_m=float(position[2]),
        matched_attitude=Attitude.of(rotation),
        relocated=True,
    )


def _pose(ground: Floats, seen: Floats, tolerance: float) -> tuple[Floats, Floats] | None:
    """The position and rotation of a camera that has (n, 3) points at (n, 2) in its frame."""
    inliers = cv2.findHomography(seen, ground[:, :2], cv2.RANSAC, tolerance, maxIters=500)[1]
    if inliers is None or inliers.sum() < _MIN_INLIERS:
        return None
    rows = inliers.ravel() > 0
    try:
        solved, turn, shift = cv2.solvePnP(
            ground[rows], seen[rows], np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
        )
    except cv2.error:  # the points lie on one line, or coincide
        return None
    if not solved:
        return None
    rotation = np.asarray(cv2.Rodrigues(turn)[0], float).T
    return -rotation @ shift.ravel(), rotation
