import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from geodet.errors import ModelError
from geodet.network.architecture import Architecture
from geodet.network.backbone import Backbone
from geodet.network.coder import decode, encode
from geodet.network.detector import Detector
from geodet.network.layers import set_norm_epsilon
from geodet.network.losses import ImageLabels, assign, cross_entropy_smooth_l1, quality_focal_iou
from geodet.network.matcher import BACKGROUND, IGNORED, match_band, match_best

LOSSES = [(False, quality_focal_iou), (True, cross_entropy_smooth_l1)]
VALID = torch.ones(1, 64, 64, dtype=torch.bool)


def outputs_of(softmax, height=64):
    anchors = [[[16, 16], [24, 12]], [[48, 48]]]
    architecture = Architecture("mobilenetv4_conv_small", 32, [8, 16], anchors, 8, 1, softmax)
    return Detector(architecture, 2)(torch.randint(255, (1, height, 64, 3), dtype=torch.uint8))


def truth(boxes, ignored=False, labelled=(True, True), envelope_only=False):
    """From boxes in centre form, with or without an angle."""
    count = len(boxes)
    boxes = torch.tensor([[*box, 0][:5] for box in boxes], dtype=torch.float32).reshape(-1, 5)
    flags = (torch.full((count,), flag) for flag in (ignored, envelope_only))
    return ImageLabels(boxes, torch.zeros(count, dtype=torch.long), *flags, torch.tensor(labelled))


@given(st.lists(st.floats(5, 200), min_size=8, max_size=8))
def test_decoding_undoes_encoding(numbers):
    anchor, (corner, size) = torch.tensor(numbers[:4]), torch.tensor(numbers[4:]).split(2)
    box = torch.cat([corner, corner + size])
    torch.testing.assert_close(decode(encode(box, anchor), anchor), box, atol=1e-3, rtol=0)


def test_anchors_run_by_level_row_column_and_shape():
    logits, offsets, anchors = outputs_of(False, height=96)
    count = 12 * 8 * 2 + 6 * 4
    assert (logits.shape, offsets.shape) == ((1, count, 2), (1, count, 4))
    assert anchors[:3].tolist() == [[4, 4, 16, 16], [4, 4, 24, 12], [12, 4, 16, 16]]
    assert anchors[-1].tolist() == [56, 88, 48, 48]


def test_matchers():
    anchors = torch.tensor([[5, 5, 10, 10], [5, 11, 10, 22], [55, 55, 10, 10.0]])
    box = torch.tensor([[5, 5, 10, 10, 0.0]])
    assert match_band(box, anchors).tolist() == [0, IGNORED, BACKGROUND]
    assert match_best(box, anchors, count=2).tolist() == [0, 0, BACKGROUND]


@pytest.mark.parametrize(("softmax", "loss"), LOSSES)
@pytest.mark.parametrize("boxes", [[], [[19, 16, 22, 16]]])
def test_loss_is_finite_with_or_without_objects(softmax, loss, boxes):
    outputs = outputs_of(softmax)
    value = loss(outputs, assign(outputs.anchors, [truth(boxes)], VALID, match_best))
    (gradient,) = torch.autograd.grad(value, outputs.logits)
    assert value.isfinite() and gradient.isfinite().all() and gradient.any()


@pytest.mark.parametrize(("softmax", "loss"), LOSSES)
def test_a_class_that_a_source_does_not_label_is_not_pushed_down(softmax, loss):
    outputs = outputs_of(softmax)
    targets = assign(outputs.anchors, [truth([], labelled=(True, False))], VALID, match_best)
    (gradient,) = torch.autograd.grad(loss(outputs, targets), outputs.logits)
    assert gradient[..., 0].max() > 0
    assert gradient[..., 1].max() <= 1e-9


def test_a_crowd_is_neither_example_nor_background():
    anchors = outputs_of(False).anchors
    targets = assign(anchors, [truth([[16, 32, 32, 64]], ignored=True)], VALID, match_best)
    assert not len(targets.anchor)
    assert targets.loss_mask[0, :, 0].tolist() == (anchors[:, 0] > 32).tolist()


def test_only_the_last_stages_train():
    backbone = Backbone("resnet18", [32], pretrained=False)
    backbone.freeze(trainable_stages=2)
    trained = {n.split(".")[2] for n, p in backbone.named_parameters() if p.requires_grad}
    assert trained == {"layer3", "layer4"}


def test_a_model_file_cannot_name_a_download_as_its_backbone():
    with pytest.raises(ModelError, match="no backbone"):
        Backbone("hf-hub:someone/something", [8], pretrained=False)


def test_a_silent_channels_gain_is_capped_and_the_cap_survives_saving():
    norm, ones = torch.nn.BatchNorm2d(2).eval(), torch.ones(1, 2, 1, 1)
    norm.running_var.copy_(torch.tensor([0.25, 0]))
    for epsilon in (1e-3, 1e-5):
        set_norm_epsilon(norm, epsilon)
        assert norm(ones).ravel().tolist() == pytest.approx([2, 1e-3**-0.5], rel=1e-3)
