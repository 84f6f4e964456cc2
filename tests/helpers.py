"""Tiny imagery, and a detector whose right answers are known exactly."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.transform import Affine

from geodet.boxes import Boxes, Detections
from geodet.labels.dataset import Label, Scene
from geodet.models.card import Card, ClassInfo
from geodet.models.model import Model
from geodet.models.runner import Candidates
from geodet.sources.source import Scale, Source

ROOT = Path(__file__).parents[1]
TINY_MODEL = ROOT / "tests/models/format_1.geodet"
"""A real network that boxes bright rectangles at 10 cm/px. Never rebuild it: users keep theirs."""
UTM = "EPSG:32633"
GRID = Affine(0.1, 0, 500_000, 0, -0.1, 6_650_000)
PIXELS = ["col_min", "row_min", "col_max", "row_max"]
BOXES = [(20, 30, 60, 50), (150, 100, 170, 140), (240, 160, 280, 180)]
PLANTED = [(x, y, x + 30, y + 20) for x in range(20, 600, 70) for y in range(20, 360, 60)]


class BlobRunner:
    """Boxes each bright patch. Its class is 0 if it has red in it, its score its peak green."""

    device = "cpu"
    batch_size = 1

    def __init__(self):
        self.chips = 0

    def __call__(self, images, threshold):
        self.chips += len(images)
        return [self._find(image, threshold) for image in images]

    def _find(self, image, threshold):
        stats = cv2.connectedComponentsWithStats((image[..., 1] > 140).astype(np.uint8))[2][1:]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        peaks = np.array([image[t:b, x:r].max(axis=(0, 1)) for x, t, r, b in boxes]).reshape(-1, 3)
        found = Detections(
            Boxes.from_bounds(boxes), peaks[:, 1] / 255, (peaks[:, 0] < 140).astype(int)
        )
        found = found[found.scores >= threshold]
        return Candidates(found, found.boxes.centres)


class BlobModel(Model):
    def _start(self, device):
        return BlobRunner()


def blob_model(**changes):
    classes = [ClassInfo("car", 0.5, diagonal_px=45), ClassInfo("pool", 0.5)]
    card = {"name": "blobs", "classes": classes, "gsd_cm": 10, "coarsest_gsd_cm": 20}
    return BlobModel(Card(**{**card, "margin_px": 64, **changes}), b"", b"")


def scene(boxes=BOXES, width=300, height=200, colour=(230, 230, 230)):
    """(3, rows, columns): dark ground with bright boxes."""
    pixels = np.empty((3, height, width), np.uint8)
    pixels[:] = np.reshape((60, 70, 50), (3, 1, 1))
    for left, top, right, bottom in boxes:
        pixels[:, top:bottom, left:right] = np.reshape(colour, (3, 1, 1))
    return pixels


def write_raster(path, pixels=None, edit=None, **profile):
    """A GeoTIFF at 10 cm/px unless `profile` says otherwise. `edit` gets the open dataset."""
    pixels = scene() if pixels is None else pixels
    count, height, width = pixels.shape
    profile = {"driver": "GTiff", "crs": UTM, "transform": GRID, **profile}
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", width=width, height=height, count=count, dtype=pixels.dtype, **profile
    ) as dataset:
        if edit:
            edit(dataset)
        dataset.write(pixels)
    return path


def write_image(path, pixels=None):
    """A plain picture, with no georeferencing."""
    pixels = scene() if pixels is None else pixels
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(path.suffix, pixels[::-1].transpose(1, 2, 0))[1].tofile(path)
    return path


def on_ground(box):
    return shapely.box(*GRID * box[:2], *GRID * box[2:])


def write_labels(path, boxes, name="car"):
    """A layer of pixel boxes, on the ground where `write_raster` puts them."""
    shapes = [on_ground(box) for box in boxes]
    geopandas.GeoDataFrame({"class": [name] * len(boxes)}, geometry=shapes, crs=UTM).to_file(path)
    return path


def label(name, box, crowd=False):
    return Label(name, np.reshape(box, (-1, 2)).astype(float), crowd)


def scene_of(labels, labelled, size=(9000, 9000), gsd_cm=None):
    """Labels on an image that does not exist."""
    scale = gsd_cm and Scale((gsd_cm, gsd_cm), "given")
    return Scene(
        Source("x.png", "x.png"), size, scale, labels, "train", labelled=frozenset(labelled)
    )


def assert_boxes(frame, expected=BOXES, tolerance=0.01):
    found = frame[PIXELS].to_numpy()
    assert len(found) == len(expected)
    for box in expected:
        assert np.abs(found - box).max(axis=1).min() <= tolerance, (box, found)


def run_cli(*arguments, **options):
    """The real command, in a process of its own."""
    command = [sys.executable, "-m", "geodet.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def real_data(name=""):
    folder = os.environ.get("GEODET_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GEODET_DATA does not name the folder of real imagery")
    return Path(folder).resolve() / name


class TurnedBlobRunner(BlobRunner):
    """Boxes each bright patch along its own sides."""

    def _find(self, image, threshold):
        count, patches = cv2.connectedComponents((image[..., 1] > 140).astype(np.uint8))
        rows = []
        for points in (np.argwhere(patches == n)[:, ::-1] + 0.5 for n in range(1, count)):
            # From its moments, which resampling hardly changes.
            variances, axes = np.linalg.eigh(np.cov(points.T))
            angle = np.arctan2(axes[1, 0], axes[0, 0])
            rows.append([*points.mean(axis=0), *np.sqrt(12 * variances.clip(min=0)), angle])
        centres, sizes, angles = np.hsplit(np.reshape(rows, (-1, 5)), [2, 4])
        boxes = Boxes.from_centres(centres, sizes, angles.ravel())
        found = Detections(boxes, np.full(len(boxes), 0.9), np.zeros(len(boxes), int))
        return Candidates(found, centres)


class TurnedBlobModel(BlobModel):
    def _start(self, device):
        return TurnedBlobRunner()


def turned_scene(boxes, width=300, height=200):
    """Like `scene`, from `Boxes`."""
    picture = np.ascontiguousarray(scene([], width, height).transpose(1, 2, 0))
    fine = cv2.resize(picture, None, fx=4, fy=4)
    cv2.fillPoly(fine, list((4 * boxes.corners - 0.5).round().astype(np.int32)), (230,) * 3)
    return cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)


def write_outlines(path, boxes, name="car"):
    """Like `write_labels`, from `Boxes`."""
    corners = boxes.transformed(lambda points: np.column_stack(GRID * points.T)).corners
    layer = geopandas.GeoDataFrame(geometry=shapely.polygons(corners), crs=UTM)
    layer.assign(**{"class": name}).to_file(path)
    return path
