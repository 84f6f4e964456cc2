"""Each photo's heading, found afresh, since a yaw tag can be off by any angle.

A link tells how two photos are turned against each other. Set against GPS, the way from one
camera to the other also tells which way is north. With headings as complex numbers both are
linear, so there is one solution and no need of a first guess.
"""

import numpy as np
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import spsolve

from geodet.arrays import Floats
from geodet.photos.flight import Flight
from geodet.photos.links import Links

_TURN_ERROR = 0.04
_ROUNDS = 4


def north_weights(flight: Flight, links: Links, tilt_errors: Floats | float) -> Floats:
    """How well each link shows north: 1 over its variance, in radians."""
    first, second = links.pairs.T
    by_gps = np.hypot(*(flight.positions[second, :2] - flight.positions[first, :2]).T)
    variances = flight.gps_errors**2 + (tilt_errors * flight.heights) ** 2
    length = np.minimum(by_gps, np.hypot(*links.baselines.T))
    weights: Floats = length**2 / (variances[first] + variances[second])
    return weights


def find_turns(flight: Flight, links: Links) -> Floats:
    """Radians anticlockwise that each photo must turn from what its tags say."""
    count, (first, second) = len(flight), links.pairs.T
    by_gps = (flight.positions[second, :2] - flight.positions[first, :2]) @ np.array([1, 1j])
    north = np.exp(1j * np.angle(by_gps * (links.baselines @ np.array([1, -1j]))))
    # A tag gets a small vote, which decides only where the camera has hardly moved.
    votes = np.where(flight.has_heading, 1, 1e-6)
    weights, targets = votes.copy(), votes.astype(complex)
    np.add.at(weights, first, information := north_weights(flight, links, flight.tilt_errors))
    np.add.at(targets, first, information * north)

    rows = np.tile(np.arange(len(links)), 2)
    terms = np.concatenate([np.exp(1j * links.turns), -np.ones(len(links))]) / _TURN_ERROR
    residual = coo_array((terms, (rows, links.pairs.T.ravel())), (len(links), count)).tocsr()
    robust_weights = np.ones(len(links))
    for _ in range(_ROUNDS):
        normal = residual.conj().T @ diags_array(robust_weights) @ residual + diags_array(weights)
        turns: Floats = np.angle(np.atleast_1d(spsolve(normal.tocsc(), targets)))
        robust_weights = 1 / (1 + np.abs(residual @ np.exp(1j * turns)) ** 2 / 4)
    return turns
