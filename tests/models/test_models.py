import json
import zipfile

import numpy as np
import pytest
import torch

import geodet
from geodet.boxes import Boxes, iou
from geodet.errors import ModelError, UsageError
from geodet.models import devices
from geodet.models.card import Card, ClassInfo
from geodet.models.cpu_runner import CpuRunner
from geodet.models.equalising import equalise
from geodet.models.exchange import export_onnx
from geodet.models.quantising import quantise
from geodet.models.store import bundled_names, model_for
from geodet.models.torch_runner import TorchRunner
from tests.helpers import BOXES, TINY_MODEL, assert_boxes, scene, turned_scene

IMAGE = np.ascontiguousarray(scene(width=320, height=224).transpose(1, 2, 0))


def rewritten(path, member, change):
    with zipfile.ZipFile(TINY_MODEL) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return path


def test_a_model_of_format_1_gives_the_same_boxes_in_both_runners():
    model = geodet.load_model(TINY_MODEL)
    runners = (model.runner("cpu"), TorchRunner(model.network(), "cpu"))
    graph, network = (runner([IMAGE[::-1], IMAGE], 0.3)[1].detections for runner in runners)
    np.testing.assert_allclose(graph.boxes.corners, network.boxes.corners, atol=0.01)
    np.testing.assert_allclose(graph.scores, network.scores, atol=1e-4)
    pairs = tuple(np.indices((3, len(graph))).reshape(2, -1))
    overlaps = iou(Boxes.from_bounds(BOXES), graph.boxes, pairs).reshape(3, -1)
    assert (overlaps.max(axis=1) > 0.7).all()


def test_a_model_of_format_2_gives_rotated_boxes_in_both_runners():
    model = geodet.load_model(TINY_MODEL.with_name("format_2.geodet"))
    hut = Boxes.from_centres([(70, 60)], (40, 18), [0.6])
    image = np.ascontiguousarray(turned_scene(hut, 160, 128).transpose(1, 2, 0))
    for runner in (model.runner("cpu"), TorchRunner(model.network(), "cpu")):
        found = runner([image], 0.3)[0].detections
        pair = np.zeros(1, int), found.scores.argmax(keepdims=True)
        assert iou(hut, found.boxes, pair) > 0.7


def test_equalising_changes_no_score_and_quantising_changes_them_little():
    graph = geodet.load_model(TINY_MODEL).graph
    crops = [IMAGE, IMAGE[::-1].copy()]
    feeds = [{"images": IMAGE[None], "threshold": np.zeros(1, np.float32)}]
    exact, even, rounded = (
        CpuRunner(each, "tiny")([IMAGE], 0)[0].detections.scores
        for each in (graph, equalise(graph, feeds), quantise(graph, crops))
    )
    np.testing.assert_allclose(even, exact, atol=1e-4)
    assert 0 < np.abs(rounded - exact).max() < 0.1


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_weights_load_into_todays_network(name):
    model = geodet.load_model(name)
    assert model.network().architecture == model.card.architecture
    assert model.card.credits
    assert len(model.graph) + len(model.weights) < 15e6


def test_classes_pick_the_bundled_model_that_knows_them():
    assert model_for(None, ["Car"]).card.name == "cars"
    assert model_for(None, ["car", "tree"]).card.name == "aerial"
    with pytest.raises(UsageError, match="No bundled model finds giraffe"):
        model_for(None, ["giraffe"])


def test_the_batch_shrinks_when_memory_runs_out():
    network = geodet.load_model(TINY_MODEL).network()
    room = [2]

    def refuse_large(_, inputs):
        if len(inputs[0]) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")

    network.register_forward_pre_hook(refuse_large)
    runner = TorchRunner(network, "cpu", batch_size=8)
    assert [len(each.detections) > 0 for each in runner([IMAGE] * 8, 0.3)] == [True] * 8
    assert runner.batch_size == 2
    room[0] = 0
    with pytest.raises(ModelError, match="chip_size"):
        runner([IMAGE], 0.3)


@pytest.mark.parametrize(
    ("usable", "pixels", "chosen"), [(True, 1e12, "cuda"), (True, 1e6, "cpu"), (False, 1e12, "cpu")]
)
def test_auto_takes_a_gpu_that_repays_its_start(monkeypatch, caplog, usable, pixels, chosen):
    monkeypatch.setattr(devices, "_installed_gpu", lambda: "cuda")
    monkeypatch.setattr(devices, "_torch_supports", lambda _: usable)
    monkeypatch.setattr(devices, "_usable_gpu", devices._usable_gpu.__wrapped__)
    assert devices.choose_device("auto", pixels) == chosen
    assert ("pip install" in caplog.text) != usable


def test_damaged_and_newer_files_get_a_clear_message(tmp_path, ortho):
    def newer(card):
        return json.dumps(json.loads(card) | {"format_version": 99})

    (tmp_path / "cut.geodet").write_bytes(TINY_MODEL.read_bytes()[:5000])
    (tmp_path / "best.pt").touch()
    for path, cause in {
        tmp_path / "cut.geodet": "damaged or not a geodet model",
        tmp_path / "best.pt": "Export it to ONNX",
        tmp_path / "absent": "neither a model file nor a bundled model",
        rewritten(tmp_path / "new.geodet", "card.json", newer): "format 99.*Upgrade geodet",
        rewritten(tmp_path / "bad.geodet", "graph.onnx", lambda g: g[:99]): "no usable ONNX",
    }.items():
        with pytest.raises(ModelError, match=cause):
            geodet.detect(ortho, model=path)


def test_an_exported_graph_gives_the_boxes_of_its_model(tmp_path, ortho):
    export_onnx(geodet.load_model(TINY_MODEL), tmp_path / "tiny.onnx")
    own, exported = (geodet.detect(ortho, model=m) for m in (TINY_MODEL, tmp_path / "tiny.onnx"))
    assert_boxes(own, tolerance=3)
    assert exported.equals(own)


def test_without_pytorch_a_gpu_is_mentioned_only_when_it_would_have_helped(monkeypatch, caplog):
    monkeypatch.setattr("geodet.extras.find_spec", lambda name: None)
    monkeypatch.setattr(devices, "_usable_gpu", devices._usable_gpu.__wrapped__)
    for gpu, pixels in ((None, 1e12), ("cuda", 1e6), ("cuda", 1e12)):
        assert not caplog.text
        monkeypatch.setattr(devices, "_installed_gpu", lambda gpu=gpu: gpu)
        assert devices.choose_device("auto", pixels) == "cpu"
    assert 'pip install ".[torch]"' in caplog.text


def test_classes_are_asked_for_by_plural_or_alias_and_a_part_points_to_its_class():
    classes = [
        ClassInfo("house", aliases=["building"]),
        ClassInfo("vehicle", covers=["bus", "lorry"]),
    ]
    card = Card("m", classes)
    assert [card.asked_for(word) for word in ("Houses", "buildings", "vehicles", "hou")] == [
        0,
        0,
        1,
        None,
    ]
    for word in ("bus", "buses", "Lorries"):
        with pytest.raises(UsageError, match="Ask for 'vehicle'"):
            card.thresholds([word])
