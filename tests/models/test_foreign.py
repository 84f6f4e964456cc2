"""Graphs in other toolkits' layouts, which box the white squares of a fixed size in an image."""

import pickle
import warnings

import onnx
import pytest
import torch
from torch.nn import functional

import geodet
from geodet.errors import ModelError, UsageError
from tests.helpers import assert_boxes, scene, write_raster

SIDE = 21
SQUARES = [(x, y, x + SIDE, y + SIDE) for x in range(3, 400, 31) for y in (5, 55, 118, 185)]


class Squares(torch.nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.layout = layout

    def forward(self, images):
        white = (images[:, :1] > 0.8).float()
        score = 0.9 * (functional.avg_pool2d(white, SIDE, 1, SIDE // 2) > 0.999).float().flatten()
        y, x = (axis.flatten() + 0.5 for axis in torch.meshgrid([torch.arange(128.0)] * 2))
        side, zero = torch.full_like(x, SIDE), torch.zeros_like(x)
        corners = torch.stack([x - SIDE / 2, y - SIDE / 2, x + SIDE / 2, y + SIDE / 2], 1)
        if self.layout == "separate":
            return corners, score, zero.long() + 1
        if isinstance(self.layout, int):
            rows = torch.cat([corners, score[:, None], zero[:, None] + 1], 1)
            return rows[score.topk(self.layout).indices][None]
        if self.layout == "columns":
            return torch.stack([x, y, side, side, zero, score])[None]
        if self.layout == "rows":
            return torch.stack([x, y, side, side, score, zero, zero + 1], 1)[None]
        return white


def export(path, layout, **metadata):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Squares(layout), (torch.zeros(1, 3, 128, 128),), path, dynamo=False)
    proto = onnx.load(path)
    onnx.helper.set_model_props(proto, metadata)
    onnx.save(proto, path)
    return path


@pytest.fixture
def squares(tmp_path):
    return write_raster(tmp_path / "a.tif", scene(SQUARES, 420, 220))


ULTRALYTICS = {"names": "{0: 'shed', 1: \"driver's car\"}", "task": "detect"}
DEEPNESS = {"class_names": '{"0": "shed", "1": "driver\'s car"}', "resolution": "10"}


@pytest.mark.parametrize(
    ("layout", "metadata"),
    [
        ("columns", ULTRALYTICS | {"args": "{'nms': False, 'opset': None}"}),
        (300, ULTRALYTICS | {"end2end": "True"}),
        ("rows", ULTRALYTICS),
        ("rows", DEEPNESS | {"det_type": '"YOLO_v5_or_v7_default"'}),
        ("columns", DEEPNESS | {"det_type": '"YOLO_v9"'}),
        ("separate", DEEPNESS | {"det_type": '"retinanet"'}),
    ],
)
def test_each_layout_gives_one_box_an_object_across_seams(tmp_path, squares, layout, metadata):
    found = geodet.detect(squares, model=export(tmp_path / "m.onnx", layout, **metadata))
    assert_boxes(found, SQUARES)
    assert set(found["class"]) == {"driver's car"}


def test_metadata_sets_the_scale_and_the_model_travels(tmp_path):
    path = export(tmp_path / "m.onnx", "columns", resolution="20", det_conf="0.6")
    model = pickle.loads(pickle.dumps(geodet.load_model(path)))
    assert model.card.classes[1].threshold == 0.6
    large = [(100, 60, 100 + 2 * SIDE, 60 + 2 * SIDE)]
    assert_boxes(geodet.detect(write_raster(tmp_path / "a.tif", scene(large)), model=model), large)
    with pytest.raises(UsageError, match="only runs on the CPU"):
        model.runner("cuda")


@pytest.mark.parametrize(
    ("layout", "metadata", "cause"),
    [
        ("mask", {}, r"\[1, 1, 128, 128\], is in no known layout"),
        ("columns", {"task": "segment"}, "a 'segment' model"),
        ("columns", {"det_type": '"DETR"'}, "'DETR' is unknown"),
        ("columns", {"det_type": '"retinanet"'}, "no retinanet layout"),
        ("columns", {"resolution": "fine"}, "metadata cannot be read"),
        (2, ULTRALYTICS | {"end2end": "True"}, "at most 2 boxes a chip"),
    ],
)
def test_what_cannot_be_run_right_is_refused_by_name(tmp_path, squares, layout, metadata, cause):
    with pytest.raises(ModelError, match=cause):
        geodet.detect(squares, model=export(tmp_path / "m.onnx", layout, **metadata))
