"""How time and memory grow with the job.

python benchmarks/scaling.py
"""

import json
import time
from pathlib import Path

import numpy as np
from inputs import made
from measure import detect_command, print_header, print_row, run

from geodet.boxes import Detections, nms
from geodet.evaluation.scoring import score
from geodet.labels.dataset import Label, Scene


def crowd(objects, sightings):
    """Car-sized boxes all over a large raster, and as many noisy candidates for each."""
    random = np.random.default_rng(0)
    corners = random.uniform(0, 150 * objects**0.5, (objects, 2))
    boxes = np.hstack([corners, corners + random.uniform(15, 35, (objects, 2))])
    noisy = boxes.repeat(sightings, axis=0) + random.normal(0, 1.5, (objects * sightings, 4))
    return boxes, Detections(noisy, random.random(len(noisy)), np.zeros(len(noisy), int))


print_header("Job", "Objects", "Time", "Memory")
for name in ("0.2_gigapixels.tif", "2_gigapixels.tif", "wide_tiled.tif", "wide_striped.tif"):
    seconds, megabytes, output = run(*detect_command(made(name), "--workers", 2, "--device", "cpu"))
    print_row(name, json.loads(output)["total"], f"{seconds:.1f} s", f"{megabytes:.0f} MB")

_, candidates = crowd(125_000, 8)
started = time.perf_counter()
kept = nms(candidates, 0.4)
print_row("Merging a million candidates", len(kept), f"{time.perf_counter() - started:.1f} s", "")

boxes, found = crowd(100_000, 2)
labels = [Label("car", box) for box in boxes.tolist()]
scene = Scene(Path("crowd.tif"), 50_000, 50_000, labels, labelled=frozenset(["car"]))
started = time.perf_counter()
assert score([scene], [found], ["car"]).map > 0
print_row("Scoring one raster", len(labels), f"{time.perf_counter() - started:.1f} s", "")
