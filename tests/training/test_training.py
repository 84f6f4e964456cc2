import os
import signal
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

import geodet
from geodet.errors import OutputError, UsageError
from geodet.labels.dataset import Dataset
from geodet.labels.loading import load_dataset
from geodet.network.detector import Detector
from geodet.network.rotated import envelopes
from geodet.training import stages
from geodet.training.design import anchor_coverage, design_card
from geodet.training.loop import Budget, Trainer
from geodet.training.patches import cut_patches
from geodet.training.plan import TrainingOptions, plan_training
from geodet.training.presets import PRESETS
from geodet.training.sampling import Sampler
from geodet.training.transfer import starting_network
from tests.helpers import PLANTED, TINY_MODEL, label, scene, scene_of


@pytest.fixture
def sampler(tmp_path, plot):
    plan = plan_training(load_dataset(*plot), "", TrainingOptions())
    with cut_patches(plan.dataset.scenes, plan.card, tmp_path / "patches") as patches:
        yield Sampler(patches, plan.card, 96, 4)


def sized(*sides):
    labels = [label("a", (0, 0, side, side)) for side in sides]
    return Dataset("", [scene_of(labels, "a", (4000, 4000), gsd_cm=10)], ["a"])


def test_augmented_boxes_stay_on_their_objects(sampler):
    checked = 0
    for step in range(10):
        images, _, truths = sampler.batch(step)
        for image, truth in zip(images.float().mean(-1), truths, strict=True):
            for left, top, right, bottom in (
                envelopes(truth.boxes[~truth.ignored]).round().int().tolist()
            ):
                inside = image[top:bottom, left:right]
                around = image[max(top - 4, 0) : bottom + 4, max(left - 4, 0) : right + 4]
                rim = (around.sum() - inside.sum()) / (around.numel() - inside.numel())
                assert inside.mean() > 1.2 * rim
                checked += 1
    assert checked > 40


def test_scale_and_levels_follow_the_labels():
    large, _ = design_card("", sized(*[360] * 9), PRESETS["fast"])
    assert (large.gsd_cm, large.architecture.strides) == (100, [8])
    varied, shapes = design_card("", sized(*range(14, 260, 3), *[14] * 20), PRESETS["fast"])
    assert (varied.gsd_cm, varied.architecture.strides) == (10, [8, 16, 32])
    assert anchor_coverage(shapes, varied.architecture) > 0.6


def test_the_baseline_is_one_level_of_nine_anchors_within_a_size_limit():
    card, _ = design_card("", sized(200), PRESETS["baseline"])
    assert (card.architecture.strides, len(card.architecture.anchors[0])) == ([32], 9)
    assert card.gsd_cm == 25


def test_starting_from_a_model_keeps_what_it_knows_of_shared_classes():
    base = geodet.load_model(TINY_MODEL)
    card = replace(
        base.card, classes=[replace(base.card.classes[0], name="new"), *base.card.classes]
    )
    images = torch.from_numpy(scene(width=320, height=224)).permute(1, 2, 0)[None]
    old, new = (n.eval()(images).logits for n in (base.network(), starting_network(card, base)))
    torch.testing.assert_close(new[..., 1:], old, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("preset", ["fast", "baseline"])
def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path, sampler, preset):
    settings = PRESETS[preset]
    architecture = geodet.load_model(TINY_MODEL).card.architecture

    def fit(name, stop_at=None):
        steps = []

        def progress(record):
            steps.append(record.step)
            if record.step == stop_at:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        network = Detector(replace(architecture, softmax=settings.softmax), 1)
        scores = {"map50": 0.0, "map": 0.0}
        trainer = Trainer(sampler, settings, "cpu", lambda _: scores, tmp_path / name, "", progress)
        return trainer.fit(network, Budget(10))[0].state_dict(), steps

    with pytest.raises(KeyboardInterrupt):
        fit("broken", stop_at=6)
    (resumed, steps), (unbroken, _) = fit("broken"), fit("whole")
    assert steps == [6, 7, 8, 9, 10]
    torch.testing.assert_close(resumed, unbroken)


def test_training_on_a_gis_layer_gives_a_model_that_finds_its_objects(tmp_path, plot):
    raster, labels = plot
    output = tmp_path / "huts.geodet"
    trained = geodet.train(raster, output, labels=labels, from_model=TINY_MODEL, steps=60)
    assert trained.evaluations[0].map50 > 0.9
    assert np.isfinite(trained.history.losses).all()
    assert "hut" in trained.report.read_text()
    assert not output.with_suffix(".geodet.work").exists()
    found = geodet.detect(raster, model=output)
    assert found["class"].tolist() == ["hut"] * len(PLANTED)


def test_mistakes_are_refused_before_any_work(tmp_path, plot):
    raster, labels = plot
    (tmp_path / "old.geodet").write_text("mine")
    with pytest.raises(OutputError, match="already exists"):
        geodet.train(raster, tmp_path / "old.geodet", labels=labels)
    for options in ({"preset": "best"}, {"minutes": 0}, {"trainable_stages": 9}):
        with pytest.raises(UsageError, match=next(iter(options))):
            geodet.train(raster, tmp_path / "new.geodet", labels=labels, **options)


def test_the_patches_are_unmapped_before_their_folder_is_removed(tmp_path, plot):
    plan = plan_training(load_dataset(*plot), "", TrainingOptions())
    with stages.prepare(plan, tmp_path / "work") as sampler:
        sampler.batch(0)
        mapping = sampler._patches[0].rgba
        while isinstance(mapping, np.ndarray):
            mapping = mapping.base
        mapping = weakref.ref(mapping)
    assert mapping() is None


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize("limit", [100_000, 900_000], ids=["patches", "checkpoint"])
def test_a_full_disk_is_one_message(tmp_path, plot, limit):
    import resource

    raster, labels = plot
    handler, usual = (
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(OutputError, match=r"Cannot write .*File too large"):
            geodet.train(
                raster, tmp_path / "m.geodet", labels=labels, from_model=TINY_MODEL, steps=1
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        signal.signal(signal.SIGXFSZ, handler)
