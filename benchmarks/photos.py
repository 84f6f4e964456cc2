"""Simulated flights over a real orthomosaic: counts, positions, speed and memory.

    python benchmarks/photos.py [--model FILE]

The same model's result on the orthomosaic is the reference. Needs about 2 GB of temporary space.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
from inputs import MASHIKI
from measure import detect_command, run
from pyproj import Transformer
from rasterio.windows import Window
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from geodet.results.schema import PIXEL_COLUMNS

sys.path.append(str(Path(__file__).parents[1]))
from tests.photos.simulator import Ground, as_tagged, fly, focal_px, lawnmower

SIZE = (4000, 2250)
TOWN = Window(2560, 3328, 11520, 7424)  # of mashiki.tif, about 720 x 470 m
NEAR_M = 1.5


def hillside(east, north):
    """A slope of 10% with 3 m swells, of which the tags know nothing."""
    return 0.1 * east + 3 * np.sin(north / 25) * np.cos(east / 40)


def read_ground(path):
    with rasterio.open(path) as ortho:
        picture = cv2.merge(list(ortho.read([3, 2, 1], window=TOWN)))
        middle = ortho.window_transform(TOWN) @ (TOWN.width / 2, TOWN.height / 2)
        lon_lat = Transformer.from_crs(ortho.crs, 4326, always_xy=True).transform(*middle)
        to_metres = Transformer.from_crs(ortho.crs, Ground(picture, 1, lon_lat).crs, always_xy=True)
        across, down = np.diag(to_metres.transform(*np.add(middle, np.diag(ortho.res)).T))
    # Web Mercator's pixels are not quite square on the ground.
    picture = cv2.resize(picture, None, fx=1, fy=down / across)
    return Ground(picture, across, lon_lat)


def detect(source, model):
    measured = run(*detect_command(source, "--model", model))
    return geopandas.read_file(json.loads(measured.output)["output"], layer=0), measured


def compare(ground, shots, objects, reference):
    """Inside the flight lines, where every spot is in several photos."""
    flown = np.array([(shot.east, shot.north) for shot in shots])
    found, wanted = ground.centres(objects), ground.centres(reference)
    inside, due = (((flown.min(0) < xy) & (xy < flown.max(0))).all(1) for xy in (found, wanted))
    distances = cdist(found[inside], wanted).clip(max=2 * NEAR_M)
    paired = (distances[linear_sum_assignment(distances)] < NEAR_M).sum() / inside.sum()

    # The known poses tell where each box really lies, whatever the model made of the orthomosaic.
    middles = objects[PIXEL_COLUMNS].to_numpy().reshape(-1, 2, 2).mean(axis=1)
    true = [
        shots[int(name[4:8])].landings(ground, middle, SIZE, focal_px(SIZE))
        for name, middle in zip(objects.source, middles, strict=True)
    ]
    errors = np.hypot(*(found - true).T)[inside]
    return (
        f"{inside.sum()} objects against the orthomosaic's {due.sum()} "
        f"({inside.sum() / due.sum() - 1:+.1%}); {paired:.1%} within {NEAR_M} m of one of those, "
        f"{(errors < NEAR_M).mean():.1%} of their true place (median {np.median(errors):.2f} m)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="cars")
    model = parser.parse_args().model
    town, (reference, _) = read_ground(MASHIKI), detect(MASHIKI, model)
    flights = [
        ("level", town, lawnmower(12, 50, side_m=29, forward_m=12)),
        ("sloping", replace(town, relief=hillside), lawnmower(10, 15, 32, 20, height=70, seed=1)),
    ]
    for title, ground, shots in flights:
        with tempfile.TemporaryDirectory() as folder:
            paths = fly(Path(folder), ground, shots, as_tagged(shots), SIZE)
            file_mb = np.mean([path.stat().st_size for path in paths]) / 1e6
            objects, measured = detect(folder, model)
        print(
            f"{title}: {len(shots)} photos of 9 Mpx and {file_mb:.1f} MB, "
            f"{len(shots) / measured.seconds:.1f} a second, peak {measured.megabytes:.0f} MB"
        )
        print(f"  {compare(ground, shots, objects, reference)}", flush=True)


if __name__ == "__main__":
    main()
