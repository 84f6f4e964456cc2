"""Bundle adjustment: the poses that fit a flight's tie points, with its tags as priors."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import bsr_array
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from geodet.arrays import Bools, Floats, Ints
from geodet.photos.flight import GIMBAL_TILT_ERROR, Flight, connected
from geodet.photos.headings import find_turns, north_weights
from geodet.photos.links import Links
from geodet.photos.photo import heading
from geodet.photos.terrain import Terrain
from geodet.photos.ties import (
    GROUND,
    POSE,
    POSITION,
    SLOPE,
    TILT,
    TURN,
    corrections,
    in_batches,
    residuals,
    tie_points,
)

_YAW_ERROR = math.radians(5)
_MOST_HEADING_ERROR = math.radians(15)
_HEIGHT_ERROR, _LEVEL_ERROR = 0.03, 0.08  # as shares of the height
_USUAL_SLOPE = 0.4
_TOLERANCES = (100, 30, 10, 4, 2, 2, 2)
"""For each round, the residual at which a tie has half its weight. All are off at the start."""
_WRONG_TAG = _FALSE_LINK = 4  # in standard errors
_MOST_STRETCH, _MOST_TILT = 4, math.radians(40)
_RETRIES = 2
_NUDGE = 1e-5


@dataclass(frozen=True)
class Cameras:
    """One row a photo of the flight."""

    positions: Floats
    rotations: Floats
    levels: Floats
    """Of the ground that each photo shows."""
    blocks: Ints
    """The same number for photos that a chain of links joins."""
    links: Ints
    """How many photos each was matched with."""
    heading_errors: Floats
    """In radians; infinite if there is nothing to tell the heading by."""
    placed: Bools
    terrain: Terrain

    @property
    def heights(self) -> Floats:
        """Above the ground that each photo shows."""
        return self.positions[:, 2] - self.levels


def adjust(flight: Flight, links: Links) -> Cameras:
    poses = _solve(flight, links)
    for _ in range(_RETRIES):
        if (sound := _are_sound(flight, poses, links)).all():
            break
        links = links[sound]
        poses = _solve(flight, links)
    blocks = connected(len(flight), links.pairs)
    link_counts = np.bincount(links.pairs.ravel(), minlength=len(flight))
    turns = _wrapped(poses[:, TURN])
    _follow_linked(flight, poses, link_counts > 0)
    believed = flight.has_heading & (np.abs(turns) < _WRONG_TAG * _YAW_ERROR)
    # Views of the horizon from one place match each other, which says nothing of where they look.
    believed &= (link_counts == 0) | [not photo.is_scenic for photo in flight.photos]
    information = np.bincount(blocks, believed / _YAW_ERROR**2)
    # The ties have settled how linked photos are tilted against each other.
    np.add.at(
        information, blocks[links.pairs[:, 0]], north_weights(flight, links, GIMBAL_TILT_ERROR)
    )
    heading_errors = 1 / np.sqrt(information[blocks].clip(min=1e-12))
    points = [tie_points(poses[some.pairs], some.rays) for some in in_batches(links)]
    return Cameras(
        poses[:, POSITION],
        corrections(poses) @ flight.rotations,
        poses[:, GROUND],
        blocks,
        link_counts,
        heading_errors,
        heading_errors < _MOST_HEADING_ERROR,
        Terrain(np.concatenate([np.empty((0, 3)), *(each.reshape(-1, 3) for each in points)])),
    )


def _follow_linked(flight: Flight, poses: Floats, linked: Bools) -> None:
    """Give each unlinked photo the ground level of the nearest linked ones, and their turn if the
    photos next to it on its flight line all had their yaw tags wrong alike."""
    rows = np.flatnonzero(linked)
    if not len(rows):
        return
    tree, headings = KDTree(flight.positions[rows, :2]), np.radians(heading(flight.rotations))
    for row in np.flatnonzero(~linked):
        level = poses[rows[tree.query(flight.positions[row, :2])[1]], GROUND]
        poses[row, GROUND] = min(level, 0.8 * flight.heights[row])
        apart = np.abs(_wrapped(headings - headings[row])) > _WRONG_TAG * _YAW_ERROR
        lines = np.cumsum(apart)
        line = rows[(lines[rows] == lines[row]) & ~apart[rows]]
        turn = np.exp(1j * poses[line, TURN]).sum()
        if len(line) > 1 and abs(turn) > 0.9 * len(line):
            poses[row, TURN] = np.angle(turn)


def _are_sound(flight: Flight, poses: Floats, links: Links) -> Bools:
    """False for a link that the others contradict, such as one between two rows of panels, and
    for those of a photo that has been bent out of all reason to fit them."""
    stretch = (poses[:, 2] - poses[:, GROUND]) / flight.heights
    sane = (np.abs(np.log(stretch)) < math.log(_MOST_STRETCH)) & (
        np.hypot(*poses[:, TILT].T) < _MOST_TILT
    )
    gaps = (residuals(poses[some.pairs], some.rays) for some in in_batches(links))
    usual = [np.median(np.linalg.norm(each, axis=-1), axis=1) for each in gaps]
    residual = np.concatenate([np.empty(0), *usual])
    limit = _FALSE_LINK * max(np.median(residual) if len(links) else 0, 1)
    sound: Bools = (residual < limit) & sane[links.pairs].all(axis=1)
    return sound


def _solve(flight: Flight, links: Links) -> Floats:
    """Gauss-Newton with robust weights, so that a wrong tag or tie loses its say."""
    tagged, errors = _tags(flight)
    poses = tagged.copy()
    if not len(links):
        return poses
    poses[:, TURN] = find_turns(flight, links)
    for tolerance in _TOLERANCES:
        off = poses - tagged
        off[:, TURN] = _wrapped(off[:, TURN])
        weights = (errors / (errors**2 + (off / _WRONG_TAG) ** 2)) ** 2
        blocks, gradient = _tie_equations(poses, links, tolerance)
        poses -= _step(links, blocks, weights, gradient + weights * off)
        poses[:, GROUND] = np.minimum(poses[:, GROUND], poses[:, 2] - 0.2 * flight.heights)
    return poses


def _tags(flight: Flight) -> tuple[Floats, Floats]:
    """The poses that the tags give, and their standard errors."""
    poses, errors = np.zeros((2, len(flight), POSE))
    poses[:, POSITION] = flight.positions
    errors[:, :2] = flight.gps_errors[:, None]
    errors[:, 2] = _HEIGHT_ERROR * flight.heights
    errors[:, SLOPE] = _USUAL_SLOPE
    errors[:, TILT] = flight.tilt_errors[:, None]
    errors[:, TURN] = np.where(flight.has_heading, _YAW_ERROR, 100)
    # All the heights are off by the same, that of take-off, so together they have one vote.
    errors[:, GROUND] = _LEVEL_ERROR * flight.heights * np.sqrt(len(flight))
    return poses, errors


def _tie_equations(poses: Floats, links: Links, tolerance: float) -> tuple[Floats, Floats]:
    """Each link's part of the normal matrix, as (links, 2, POSE, 2, POSE), and the gradient."""
    blocks, gradient = [], np.zeros_like(poses)
    nudges = _NUDGE * np.eye(2 * POSE).reshape(-1, 2, POSE)
    for some in in_batches(links):
        ends = poses[some.pairs]
        gaps = residuals(ends, some.rays)
        robust_weights = some.weights[:, None] / (1 + (gaps**2).sum(axis=-1) / tolerance**2)
        nudged = np.stack([residuals(ends + nudge, some.rays) - gaps for nudge in nudges], axis=1)
        jacobian = nudged.reshape(len(some), 2 * POSE, -1) / _NUDGE
        weighted = jacobian * robust_weights.repeat(gaps.shape[-1], axis=1)[:, None]
        blocks.append(weighted @ jacobian.swapaxes(1, 2))
        gradients = weighted @ gaps.reshape(len(some), -1, 1)
        np.add.at(gradient, some.pairs, gradients.reshape(-1, 2, POSE))
    return np.concatenate(blocks).reshape(-1, 2, POSE, 2, POSE), gradient


def _step(links: Links, blocks: Floats, weights: Floats, gradient: Floats) -> Floats:
    """By conjugate gradients, whose time and memory grow with the links, unlike a factoring's."""
    photos = np.arange(len(gradient))
    own = weights[..., None] * np.eye(POSE)
    for end in (0, 1):
        np.add.at(own, links.pairs[:, end], blocks[:, end, :, end])
    rows, columns = np.hstack([[photos, photos], links.pairs.T, links.pairs.T[::-1]])
    parts = np.concatenate([own, blocks[:, 0, :, 1], blocks[:, 1, :, 0]])
    normal, preconditioner = (
        _sparse(parts, rows, columns),
        _sparse(np.linalg.inv(own), photos, photos),
    )
    step: Floats = cg(normal, gradient.ravel(), rtol=1e-6, maxiter=3000, M=preconditioner)[0]
    return step.reshape(gradient.shape)


def _sparse(blocks: Floats, rows: Ints, columns: Ints) -> bsr_array:
    order = np.argsort(rows, kind="stable")
    return bsr_array((blocks[order], columns[order], np.append(0, np.bincount(rows).cumsum())))


def _wrapped(radians: Floats) -> Floats:
    return (radians + np.pi) % (2 * np.pi) - np.pi
