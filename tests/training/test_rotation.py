"""Labels keep their shape on the way into a model."""

from dataclasses import replace

import geopandas
import numpy as np
import onnxruntime
import pytest
import shapely
import torch

import geodet
from geodet.boxes import Boxes
from geodet.labels.dataset import Dataset
from geodet.labels.loading import load_dataset
from geodet.models.exchange import export_onnx
from geodet.models.torch_runner import TorchRunner
from geodet.network.rotated import envelopes
from geodet.training import stages
from geodet.training.plan import TrainingOptions, plan_training
from geodet.training.presets import PRESETS
from geodet.training.transfer import starting_network
from tests.helpers import (
    TINY_MODEL,
    label,
    scene_of,
    turned_scene,
    write_outlines,
    write_raster,
)

CENTRES = [(x, y) for x in range(40, 620, 62) for y in range(40, 360, 60)]
ANGLES = np.random.default_rng(0).uniform(0, np.pi, len(CENTRES))
HUTS = Boxes.from_centres(CENTRES, (40, 18), ANGLES)
PICTURE = turned_scene(HUTS, 640, 384)


def card_for(outlines, name="hut", preset="fast"):
    scenes = [scene_of([label(name, each) for each in outlines], [name], (640, 384), gsd_cm=10)]
    return plan_training(Dataset("", scenes, [name]), "", TrainingOptions(PRESETS[preset])).card


def test_the_labels_decide_whether_a_model_is_rotated():
    assert card_for(HUTS.corners).rotated
    assert not card_for(HUTS.bounds).rotated
    assert not card_for(HUTS.corners, preset="baseline").rotated
    discs = map(shapely.get_coordinates, shapely.buffer(shapely.points(CENTRES), 20))
    card = card_for(discs, "oak")
    assert card.classes[0].is_round and not card.rotated


def drawn_labels(tmp_path, labels):
    """Of some batches: each crop's brightness, with the labels that it teaches."""
    raster = write_raster(tmp_path / "a.tif", PICTURE)
    plan = plan_training(load_dataset(raster, labels), "", TrainingOptions())
    with stages.prepare(plan, tmp_path / "work") as sampler:
        batches = [sampler.batch(step) for step in range(2)]
    return [pair for b in batches for pair in zip(b.images.float().mean(-1), b.labels, strict=True)]


def test_rotated_labels_are_turned_by_any_angle_and_stay_on_their_objects(tmp_path):
    angles, fits = [], []
    for image, labels in drawn_labels(tmp_path, write_outlines(tmp_path / "l.gpkg", HUTS)):
        rows = labels.boxes.numpy().astype(float)
        boxes = Boxes.from_centres(rows[:, :2], rows[:, 2:4], rows[:, 4])
        whole = ~boxes.grown(4).cut_axes(image.shape).any(axis=1)
        angles += rows[whole, 4].tolist()
        inner, outer = (boxes[whole].grown(margin).corners.astype(int) for margin in (-3, 3))
        fits += (image[inner[..., 1], inner[..., 0]] > image[outer[..., 1], outer[..., 0]]).tolist()
    assert len(fits) > 50 and np.mean(fits) > 0.97
    off_quarter_turns = np.abs(np.sin(2 * (np.array(angles)[:, None] - np.r_[ANGLES, -ANGLES])))
    assert (off_quarter_turns.min(axis=1) > 1e-3).mean() > 0.6


def test_an_upright_label_among_rotated_ones_teaches_only_its_envelope(tmp_path):
    raster = write_raster(tmp_path / "a.tif", PICTURE)
    dataset = load_dataset(raster, write_outlines(tmp_path / "l.gpkg", HUTS))
    (whole,) = dataset.scenes
    mixed = [each.as_upright() if n % 3 else each for n, each in enumerate(whole.labels)]
    plan = plan_training(
        replace(dataset, scenes=[replace(whole, labels=mixed)]), "", TrainingOptions()
    )
    with stages.prepare(plan, tmp_path / "work") as sampler:
        batch = sampler.batch(0)
    checked = 0
    for image, labels in zip(batch.images.float().mean(-1), batch.labels, strict=True):
        boxes = labels.boxes[labels.envelope_only & ~labels.ignored]
        assert (boxes[:, 4] == 0).all()
        for left, top, right, bottom in envelopes(boxes).round().int().tolist():
            assert image[(top + bottom) // 2, (left + right) // 2] > image.median()
            checked += 1
    assert plan.card.rotated and checked > 20


def test_a_rotated_model_starts_out_with_the_boxes_of_its_upright_base():
    base = geodet.load_model(TINY_MODEL)
    card = replace(base.card, architecture=replace(base.card.architecture, rotated=True))
    image = np.ascontiguousarray(PICTURE.transpose(1, 2, 0))
    networks = (base.network(), starting_network(card, base))
    with torch.no_grad():
        for head in networks[1].box_heads:  # the new outputs start with small random weights
            head.output.weight.unflatten(0, (-1, 7))[:, 4:] = 0
    old, new = (TorchRunner(each, "cpu")([image], 0.3)[0].detections for each in networks)
    np.testing.assert_allclose(new.boxes.corners, old.boxes.corners, atol=0.01)


def test_outlines_give_a_rotated_model_that_both_runners_and_an_export_agree_on(tmp_path):
    raster, labels = (
        write_raster(tmp_path / "a.tif", PICTURE),
        write_outlines(tmp_path / "l.gpkg", HUTS),
    )
    output = tmp_path / "huts.geodet"
    trained = geodet.train(raster, output, labels=labels, from_model=TINY_MODEL, steps=240)
    assert trained.evaluations[0].iou == "rotated"
    found = geodet.detect(raster, model=output)
    truth = geopandas.read_file(labels).assign(compass=(np.degrees(ANGLES) + 90) % 180)
    pairs = found.set_geometry(found.centroid).sjoin(truth)
    assert pairs.index_right.nunique() == len(HUTS) > 0.9 * len(found)
    assert np.abs((pairs.angle_deg - pairs.compass + 90) % 180 - 90).median() < 8
    assert found.area_m2.median() == pytest.approx(7.2, rel=0.2)

    model, image = geodet.load_model(output), np.ascontiguousarray(PICTURE.transpose(1, 2, 0))
    runners = (model.runner("cpu"), TorchRunner(model.network(), "cpu"))
    graph, network = (runner([image], 0)[0].detections for runner in runners)
    sure = network.scores > 0.5
    assert np.median(np.abs(graph.boxes.corners - network.boxes.corners)[sure]) < 0.5

    export_onnx(model, tmp_path / "huts.onnx")
    outputs = onnxruntime.InferenceSession(tmp_path / "huts.onnx").get_outputs()
    assert [(each.name, each.shape[1:]) for each in outputs] == [
        ("boxes", [4]),
        ("scores", []),
        ("classes", []),
        ("image_index", []),
        ("anchor_centres", [2]),
        ("rotated_boxes", [5]),
    ]
