"""How true rotated boxes are: python benchmarks/rotation.py [CAR_MODEL] [BANEPA_MODEL]

With no model for Banepa, it first trains one there, which takes a few minutes.
"""

import os
import sys
import tempfile
from pathlib import Path

import geopandas
import numpy as np

import geodet
from geodet.boxes import Boxes, iou
from geodet.labels.loading import load_dataset
from geodet.labels.splitting import with_splits

DATA = Path(os.environ["GEODET_DATA"])
ORTHO, OUTLINES = DATA / "banepa/ortho.tif", DATA / "banepa/buildings.geojson"


def long_sides(boxes):
    """In degrees."""
    return np.degrees(boxes.angles) + 90 * boxes.sizes.argmax(axis=1)


def cars(model):
    """Pairs are made by centres, so that a badly turned box is not left out of the figures."""
    evaluation = geodet.evaluate(DATA / "songdo/rotated", gsd_cm=8, model=model)
    assert evaluation.iou == "rotated", f"{model} gives upright boxes."
    car, found, labelled = evaluation.scores.names.index("car"), [], []
    for each in evaluation.scores.comparisons:
        reported = (each.found.classes == car) & (each.found.scores >= evaluation.thresholds["car"])
        hit = reported & (each.matches[-1] >= 0)
        found.append(each.found.boxes[hit])
        labelled.append(each.truth.boxes[each.matches[-1][hit]])
    found, labelled = Boxes.concatenate(found), Boxes.concatenate(labelled)
    rows = np.arange(len(found))
    overlaps = iou(found, labelled, (rows, rows))
    degrees = np.abs((long_sides(found) - long_sides(labelled) + 90) % 180 - 90)
    length, breadth = np.median(np.sort(found.sizes) / np.sort(labelled.sizes), axis=0)[::-1]
    print(
        f"Songdo, {len(found)} cars: median IoU {np.median(overlaps):.3f},"
        f" nine in ten within {np.percentile(degrees, 90):.1f} degrees,"
        f" length {length - 1:+.1%}, breadth {breadth - 1:+.1%}"
    )


def roofs(model):
    (held_out,) = with_splits(load_dataset(ORTHO, OUTLINES)).split("valid")
    with held_out.source.open() as imagery:
        placement = imagery.raster.placement
    strip = geopandas.GeoSeries([placement.shape_to_ground(held_out.area)], crs=placement.crs)
    found = geodet.detect(ORTHO, model=model, aoi=strip)
    utm = strip.estimate_utm_crs()
    outlines = geopandas.read_file(OUTLINES).to_crs(utm)
    outlines = outlines[outlines.centroid.within(strip.to_crs(utm)[0])]
    ours, theirs = found.area_m2.median(), outlines.area.median()
    print(
        f"Banepa, held out: median area {ours:.1f} m2 of {len(found)} boxes, against {theirs:.1f}"
        f" of {len(outlines)} outlines ({ours / theirs - 1:+.1%})"
    )


cars(sys.argv[1] if len(sys.argv) > 1 else "aerial")
if len(sys.argv) > 2:
    roofs(sys.argv[2])
else:
    with tempfile.TemporaryDirectory() as folder:
        roofs(geodet.train(ORTHO, f"{folder}/roofs.geodet", labels=OUTLINES, steps=1500).model)
