"""Recall in simulated oblique photos of a real orthomosaic, in the near and far half of the frame.

    python benchmarks/oblique.py [--model FILE]

The reference is what the same model finds in the orthomosaic. The ground is flat, so objects have
no height and hide nothing.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import shapely
from inputs import MASHIKI
from photos import NEAR_M, SIZE, read_ground
from scipy.spatial.distance import cdist

import geodet
from tests.photos.simulator import Shot, fly, focal_px

PLACES = [(-200, -60, 30), (-100, 60, 120), (0, -60, 0), (60, 60, 200), (200, 0, 290), (0, 0, 80)]
BORDER_PX = 100  # leaves out cars that the frame cuts


def within(ground, shot, rows, points):
    """Which points lie in a band of the frame's rows."""
    band = shapely.box(BORDER_PX, rows[0], SIZE[0] - BORDER_PX, rows[1])
    corners = shot.landings(ground, shapely.get_coordinates(band), SIZE, focal_px(SIZE))
    return shapely.contains_xy(shapely.Polygon(corners), points)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="cars")
    model = parser.parse_args().model
    town = read_ground(MASHIKI)
    wanted = town.centres(geodet.detect(MASHIKI, model=model))
    halves = {"near": (SIZE[1] / 2, SIZE[1] - BORDER_PX), "far": (BORDER_PX, SIZE[1] / 2)}
    for pitch in (-90, -70, -60, -45):
        shots = [Shot(east, north, 80, yaw, pitch) for east, north, yaw in PLACES]
        with tempfile.TemporaryDirectory() as folder:
            paths = fly(Path(folder), town, shots, size=SIZE)
            found = [town.centres(geodet.detect(path, model=model)) for path in paths]
        for half, rows in halves.items():
            recalled, confirmed = [], []
            for shot, own in zip(shots, found, strict=True):
                close = cdist(wanted, own) < NEAR_M
                recalled += close.any(axis=1)[within(town, shot, rows, wanted)].tolist()
                confirmed += close.any(axis=0)[within(town, shot, rows, own)].tolist()
            print(
                f"pitch {pitch}, {half}: recall {np.mean(recalled):.0%} of {len(recalled)}, "
                f"precision {np.mean(confirmed):.0%} of {len(confirmed)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
