"""How time and memory grow with the job.

python benchmarks/scaling.py
"""

import json
import time

import numpy as np
from inputs import made
from measure import detect_command, print_header, print_row, run

from geodet.boxes import Boxes, Detections, nms
from geodet.evaluation.scoring import score
from geodet.labels.dataset import Label, Scene
from geodet.sources.source import Source


def crowd(objects, sightings, rotated):
    """Car-sized boxes all over a large raster, and as many noisy candidates for each."""
    random = np.random.default_rng(0)
    centres = random.uniform(0, 150 * objects**0.5, (objects, 2))
    sizes, angles = random.uniform((24, 10), (32, 13), (objects, 2)), random.uniform(0, 3, objects)
    rows = np.column_stack([centres, sizes, angles])
    noise = random.normal(0, [1.5, 1.5, 1.5, 0.7, 0.06], (objects * sightings, 5))
    boxes, noisy = (
        Boxes.from_centres(each[:, :2], each[:, 2:4], each[:, 4] * rotated)
        for each in (rows, rows.repeat(sightings, axis=0) + noise)
    )
    return boxes, Detections(noisy, random.random(len(noisy)), np.zeros(len(noisy), int))


print_header("Job", "Objects", "Time", "Memory")
for name in ("0.2_gigapixels.tif", "2_gigapixels.tif", "wide_tiled.tif", "wide_striped.tif"):
    seconds, megabytes, output = run(*detect_command(made(name), "--workers", 2, "--device", "cpu"))
    print_row(name, json.loads(output)["total"], f"{seconds:.1f} s", f"{megabytes:.0f} MB")

for kind, rotated in (("upright", False), ("rotated", True)):
    _, candidates = crowd(125_000, 8, rotated)
    started = time.perf_counter()
    kept = nms(candidates, 0.3)
    seconds = time.perf_counter() - started
    print_row(f"Merging a million {kind} candidates", len(kept), f"{seconds:.1f} s", "")

boxes, found = crowd(100_000, 2, rotated=True)
labels = [Label("car", corners) for corners in boxes.corners]
source = Source("crowd.tif", "crowd.tif")
scene = Scene(source, (50_000, 50_000), None, labels, labelled=frozenset(["car"]))
started = time.perf_counter()
assert score([scene], [found], ["car"]).map > 0
print_row("Scoring one raster", len(labels), f"{time.perf_counter() - started:.1f} s", "")
