"""Graphs that give one fixed answer, in layouts whose shapes are easy to mistake for each other."""

import numpy as np
import onnx
import pytest
import shapely
from onnx import TensorProto, helper, numpy_helper

import geodet
from geodet.errors import ModelError
from tests.helpers import assert_boxes, scene, write_image

ROWS, COLUMNS = 256, 320
BOX = (30, 40, 70, 58)
CENTRED = (50, 49, 40, 18)
NORMALISED = tuple(np.divide(CENTRED, (COLUMNS, ROWS) * 2))
ONE, TWO = {"names": "{0: 'car'}"}, {"names": "{0: 'shed', 1: 'car'}"}
RT_DETR = {"head": "RTDETRDecoder", "end2end": "False", "args": "{'batch': 1, 'nms': None}"}
EARLY_RT_DETR = {"description": "Ultralytics rtdetr-l model trained on a.yaml"}
OBB = {"task": "obb"}


def rows(*first, count=5040, batch=1, rest=0):
    answer = np.full((batch, count, len(first)), rest, np.float32)
    answer[0, 0] = first
    return [answer]


def columns(*first, **options):
    return [rows(*first, **options)[0].transpose(0, 2, 1)]


def detect(folder, outputs, metadata):
    names = [f"output{index}" for index in range(len(outputs))]
    batch = len(outputs[0]) if outputs[0].ndim == 3 else 1
    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(output))
            for name, output in zip(names, outputs, strict=True)
        ],
        "fixed",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, (batch, 3, ROWS, COLUMNS))],
        [helper.make_empty_tensor_value_info(name) for name in names],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, folder / "m.onnx")
    return geodet.detect(
        write_image(folder / "a.png", scene([], 200, 200)), model=folder / "m.onnx"
    )


READ = {
    "RT-DETR": (rows(*NORMALISED, 0.9, 1, count=300), TWO | RT_DETR),
    "early RT-DETR": (rows(*NORMALISED, 0.9, count=300), ONE | EARLY_RT_DETR),
    "early RT-DETR of six fields": (rows(*NORMALISED, 0.1, 0.9, count=300), TWO | EARLY_RT_DETR),
    "a fixed batch": (columns(*CENTRED, 0.9, batch=4), ONE),
    "a fixed batch with NMS": (
        rows(*BOX, 0.9, 1, count=300, batch=2),
        TWO | {"args": "{'nms': True}"},
    ),
    "YOLOv10 by its head": (rows(*BOX, 0.9, 1, count=300), TWO | {"head": "v10Detect"}),
    "YOLOv5 where nms is None": (rows(*CENTRED, 0.9, 1), ONE | {"args": "{'nms': None}"}),
    "YOLOv6": (rows(*CENTRED, 1, 0.9, rest=(0, 0, 0, 0, 1, 0)), ONE),
    "YOLOv8 transposed": (rows(*CENTRED, 0.1, 0.9, count=1680), TWO),
    "classes before scores": ([np.float32([BOX]), np.int64([1]), np.float32([0.9])], TWO),
    "OBB lying level": (columns(*CENTRED, 0.1, 0.9, 0), TWO | OBB),
}


@pytest.mark.parametrize("name", READ)
def test_layouts_are_read_rightly(name, tmp_path):
    found = detect(tmp_path, *READ[name])
    assert_boxes(found, [BOX])
    assert (found["class"].item(), round(found["confidence"].item(), 2)) == ("car", 0.9)


@pytest.mark.parametrize(
    ("outputs", "metadata"),
    [
        (columns(100, 80, 60, 20, 0.1, 0.9, 2.0), {}),
        (rows(100, 80, 60, 20, 0.9, 1, 2.0, count=300), {"end2end": "True"}),
        (rows(100, 80, 60, 20, 0.9, 1, 2.0, count=300), {"args": "{'nms': True}"}),
    ],
)
def test_oriented_boxes_turn_from_columns_towards_rows(outputs, metadata, tmp_path):
    found = detect(tmp_path, outputs, TWO | OBB | metadata)
    expected = shapely.affinity.rotate(shapely.box(70, -90, 130, -70), -2.0, use_radians=True)
    assert list(found["class"]) == ["car"]
    assert shapely.hausdorff_distance(found.geometry.iloc[0], expected) < 0.02


REFUSED = {
    "RT-DETR that does not say so": (rows(*NORMALISED, 0.9, 0, count=300), ONE, "no known layout"),
    "normalised boxes": (columns(*NORMALISED, 0.9), ONE, "not in pixels"),
    "YOLOX left undecoded": (rows(0.3, 0.1, 1.6, 0.8, 0.9, 0.9), ONE, "not in pixels"),
    "logits": (columns(*CENTRED, 3.0, rest=-8), ONE, "not between 0 and 1"),
    "key points": (columns(*CENTRED, 0.9, 50, 49, 0.9), ONE, "layout of 1 class"),
    "key points with no names": (columns(*CENTRED, 0.9, 50, 49, 0.9), {}, "not between 0 and 1"),
    "masks": ([*rows(*CENTRED, 0.9, 1, 0), np.zeros((1, 1, 8, 8), np.float32)], {}, "no known"),
    "transposed, with no names": (rows(*CENTRED, 0.1, 0.9, count=1680), {}, "no known layout"),
    "a class with no name": (rows(*BOX, 0.9, -1, count=9), ONE | {"end2end": "True"}, "class -1"),
    "a full RT-DETR": (rows(*NORMALISED, 0.9, 0, count=1), ONE | RT_DETR, "at most 1 boxes"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_could_be_misread_is_refused(name, tmp_path):
    outputs, metadata, cause = REFUSED[name]
    with pytest.raises(ModelError, match=cause):
        detect(tmp_path, outputs, metadata)
