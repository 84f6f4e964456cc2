import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from geodet.boxes import Boxes, iou
from geodet.network import rotated
from geodet.network.matcher import match_rotated

ANCHOR = torch.tensor([[50.0, 50, 20, 20]])


def box(width, height, degrees, col=50):
    return torch.tensor([[col, 50, width, height, math.radians(degrees)]], dtype=torch.float64)


def loss(a, b):
    return rotated.probiou_loss(rotated.stretched(a), rotated.stretched(b)).item()


def as_boxes(rows):
    return Boxes.from_centres(rows[:, :2], rows[:, 2:4], rows[:, 4].numpy())


@given(st.floats(5, 60), st.floats(5, 60), st.floats(-360, 360))
def test_decoding_a_perfect_answer_gives_the_box(width, height, degrees):
    wanted = box(width, height, degrees, col=57)
    _, _, side, along, across = rotated.stretched(wanted)[0].tolist()
    size = [math.log(side / 20) + along / 2, math.log(side / 20) - along / 2]
    offsets = torch.tensor([[0.35, 0, *size, across, *rotated.edge_directions(wanted)[0]]])
    decoded = rotated.decode_rotated(offsets, ANCHOR)
    first = np.zeros(1, int)
    assert iou(as_boxes(decoded), as_boxes(wanted), (first, first)) > 0.9999
    np.testing.assert_allclose(rotated.envelopes(decoded), as_boxes(wanted).bounds, atol=1e-3)


def test_the_loss_is_smooth_across_the_wrap_and_the_same_for_each_spelling():
    step = loss(box(30, 12, 44), box(30, 12, 46))
    for degrees in (-1, 89, 179):
        assert loss(box(30, 12, degrees), box(30, 12, degrees + 2 - 180)) == pytest.approx(step)
    assert (
        loss(box(30, 12, 20), box(12, 30, 110)) < 0.01 < step < loss(box(30, 12, 0), box(30, 12, 9))
    )


def test_the_loss_is_indifferent_to_a_squares_angle_and_has_a_gradient_there():
    square = box(20, 20, 0).requires_grad_()
    assert loss(square, box(22, 22, 45)) == pytest.approx(loss(square, box(22, 22, 0)))
    rotated.probiou_loss(rotated.stretched(square), rotated.stretched(box(20, 20, 0))).backward()
    assert square.grad.isfinite().all()


def test_a_diagonal_box_takes_the_anchors_along_it():
    cells = [(50, 50), (58, 58), (42, 42), (58, 42), (42, 58)]
    anchors = torch.tensor([(*cell, 18.0, 18) for cell in cells])
    assert match_rotated(box(30, 11, 45).float(), anchors, count=3).tolist() == [0, 0, 0, -1, -1]
