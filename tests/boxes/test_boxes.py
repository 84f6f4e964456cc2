import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from geodet.boxes import (
    Detections,
    intersection,
    iou,
    nms,
    overlapping_pairs,
    to_centre_form,
    to_corner_form,
)


def random_detections(seed, count, spread):
    random = np.random.default_rng(seed)
    corner = random.uniform(0, spread, (count, 2))
    size = np.exp(random.normal(3, random.uniform(0.1, 1.2), (count, 2)))
    boxes = np.hstack([corner, corner + size])
    return Detections(boxes, random.random(count), random.integers(3, size=count))


cases = st.builds(
    random_detections, st.integers(0, 9999), st.integers(0, 400), st.sampled_from([5, 200, 70_000])
)


def test_iou_of_half_overlapping_squares_is_a_third():
    assert iou(np.array([0, 0, 100, 100.0]), np.array([50, 0, 150, 100.0])) == pytest.approx(1 / 3)


def test_centre_form_and_back():
    box = np.array([[10.0, 20, 30, 60]])
    assert to_centre_form(box).tolist() == [[20, 40, 20, 40]]
    assert to_corner_form(to_centre_form(box)).tolist() == box.tolist()


@given(cases)
def test_the_index_finds_each_overlapping_pair_once(found):
    batches = overlapping_pairs(found.boxes, found.classes)
    pairs = sorted(sorted(pair) for a, b in batches for pair in zip(a, b, strict=True))
    overlap = intersection(found.boxes[:, None], found.boxes) > 0
    expected = np.argwhere(np.triu(overlap & (found.classes[:, None] == found.classes), 1))
    assert pairs == expected.tolist()


@given(cases, st.sampled_from([0, 0.2, 0.5, 0.9]))
def test_nms_equals_torchvision(found, max_iou):
    parts = map(torch.from_numpy, (found.boxes, found.scores, found.classes))
    assert nms(found, max_iou).tolist() == batched_nms(*parts, max_iou).tolist()


def test_diagonal_cars_and_a_car_under_a_tree_are_all_kept():
    boxes = np.array([[0, 0, 45, 45], [17, 17, 62, 62], [0, 0, 46, 46.0]])
    found = Detections(boxes, np.array([0.9, 0.8, 0.7]), np.array([0, 0, 1]))
    assert nms(found, 0.4).tolist() == [0, 1, 2]
