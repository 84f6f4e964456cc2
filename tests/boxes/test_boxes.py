import cv2
import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from geodet.boxes import Boxes, Detections, intersection, iou, nms, overlapping_pairs


def random_detections(seed, count, spread, rotated):
    """Rotated boxes are sheared too, as they are in a raster whose pixels are not square."""
    random = np.random.default_rng(seed)
    sizes = np.exp(random.normal(3, random.uniform(0.1, 1.2), (count, 2)))
    angles = random.uniform(-4, 4, count) * (random.random(count) < 0.8) * rotated
    boxes = Boxes.from_centres(random.uniform(0, spread, (count, 2)), sizes, angles)
    boxes = boxes.scaled((1, random.choice([1, -1, 0.5])) if rotated else 1)
    return Detections(boxes, random.random(count), random.integers(3, size=count))


def cases(rotated, most=400):
    spreads = st.sampled_from([5, 200, 70_000])
    counts = st.integers(0, most)
    return st.builds(random_detections, st.integers(0, 9999), counts, spreads, st.just(rotated))


def all_pairs(boxes):
    return tuple(np.indices((len(boxes), len(boxes))).reshape(2, -1))


def shapely_iou(boxes):
    shapes = shapely.polygons(boxes.corners)
    shared = shapely.area(shapely.intersection(shapes[:, None], shapes))
    return shared / (shapely.area(shapes)[:, None] + shapely.area(shapes) - shared)


def test_a_turned_box_knows_its_sides_and_its_envelope():
    box = Boxes.from_centres([(10, 20)], [(8, 2)], np.radians(30))
    assert box.sizes[0] == pytest.approx((8, 2)) and box.areas[0] == pytest.approx(16)
    assert np.degrees(box.angles[0]) == pytest.approx(30)
    assert box.envelopes.sizes[0] == pytest.approx((8 * 0.75**0.5 + 1, 4 + 2 * 0.75**0.5))
    assert (box.is_upright[0], box.envelopes.is_upright[0]) == (False, True)
    assert box.grown(1).sizes[0] == pytest.approx((10, 4))
    assert sorted(Boxes.along(box.corners).sizes[0]) == pytest.approx((2, 8), abs=1e-4)


def test_a_box_that_the_frame_cuts_keeps_its_direction_and_spans_what_shows():
    box = Boxes.from_centres([(0, 50)], [(40, 4)], np.radians(10))
    cut = box.clipped((100, 100))
    shown = shapely.Polygon(box.corners[0]) & shapely.box(0, 0, 100, 100)
    assert cut.angles == pytest.approx(box.angles)
    assert shapely.Polygon(cut.corners[0]).buffer(1e-3).contains(shown)
    assert cut.areas[0] < 1.05 * shown.area


def test_a_table_carries_all_its_fields_and_refuses_ragged_ones():
    found = random_detections(0, 5, 100, rotated=True)
    again = Detections.from_arrays(Detections.concatenate([found[:2], found[2:]]).to_arrays())
    assert all(np.array_equal(a, found.to_arrays()[k]) for k, a in again.to_arrays().items())
    with pytest.raises(ValueError, match="lengths"):
        Detections(found.boxes, found.scores[:2], found.classes)


@given(cases(rotated=True, most=60))
def test_rotated_iou_equals_shapely(found):
    ours = iou(found.boxes, found.boxes, all_pairs(found.boxes))
    np.testing.assert_allclose(ours, shapely_iou(found.boxes).ravel(), atol=1e-9)


@pytest.mark.parametrize("degrees", [0, 1e-9, 30, 45, 90])
def test_boxes_that_share_edges_or_corners(degrees):
    row = Boxes.from_bounds([(0, 0, 4, 2), (0, 0, 4, 2), (4, 0, 8, 2), (2, 0, 6, 2), (4, 2, 8, 4)])
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    boxes = row.transformed(lambda points: points @ turn)
    overlaps = iou(boxes, boxes, (np.zeros(5, int), np.arange(5)))
    assert overlaps == pytest.approx([1, 1, 0, 1 / 3, 0], abs=1e-9)


@given(cases(rotated=True))
def test_the_index_finds_each_overlapping_pair_once(found):
    batches = overlapping_pairs(found.boxes, found.classes)
    pairs = sorted(sorted(pair) for a, b in batches for pair in zip(a, b, strict=True))
    envelopes = found.boxes.envelopes
    overlap = intersection(envelopes, envelopes, all_pairs(envelopes)).reshape([len(found)] * 2) > 0
    expected = np.argwhere(np.triu(overlap & (found.classes[:, None] == found.classes), 1))
    assert pairs == expected.tolist()


@given(cases(rotated=False), st.sampled_from([0, 0.2, 0.5, 0.9]))
def test_nms_equals_torchvision(found, max_iou):
    positive = found.boxes.bounds + 1e4  # or its trick for parting the classes fails
    parts = map(torch.from_numpy, (positive, found.scores, found.classes))
    assert nms(found, max_iou).tolist() == batched_nms(*parts, max_iou).tolist()


@given(cases(rotated=True, most=70), st.sampled_from([0, 0.05, 0.3, 0.7]))
def test_rotated_nms_equals_brute_force(found, max_iou):
    clash = (shapely_iou(found.boxes) > max_iou) & (found.classes[:, None] == found.classes)
    kept = []
    for row in np.argsort(-found.scores):
        if not clash[row, kept].any():
            kept.append(row)
    assert nms(found, max_iou).tolist() == kept


def test_diagonal_cars_and_a_car_under_a_tree_are_all_kept():
    boxes = Boxes.from_bounds([[0, 0, 45, 45], [17, 17, 62, 62], [0, 0, 46, 46]])
    found = Detections(boxes, np.array([0.9, 0.8, 0.7]), np.array([0, 0, 1]))
    assert nms(found, 0.4).tolist() == [0, 1, 2]
