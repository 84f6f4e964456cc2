"""Accuracy and speed of the presets, and of torchvision's RetinaNet, after equal training time.

    python benchmarks/presets.py [MINUTES]

All four learn South Tyrol's buildings and are scored on its test split. geodet's minutes include
validation and export. RetinaNet trains for all of its minutes, on the crops that `fast` gets.
"""

import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import timm
import torch
from torchvision.models.detection import RetinaNet
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

import geodet
from geodet.boxes import Boxes, Detections
from geodet.evaluation.scoring import LOWEST_SCORE, score
from geodet.labels.loading import load_dataset
from geodet.network.rotated import envelopes
from geodet.training.patches import cut_patches
from geodet.training.plan import TrainingOptions, plan_training
from geodet.training.presets import PRESETS
from geodet.training.sampling import Sampler, crop_size

TILES = Path(os.environ["GEODET_DATA"]).resolve() / "southtyrol"
GSD_CM = 14
VALIDATION_TILES = 8  # so that a slow network's minutes go into training
RUNS = {
    "fast": {},
    "fast, no augmentation": {"augment": False},
    "baseline": {"preset": "baseline"},
}


def write_recipe(path, splits):
    spare = sorted(tile.stem for tile in (TILES / "valid/images").iterdir())[VALIDATION_TILES:]
    path.write_text(
        "".join(
            f"[[source]]\npath = '{TILES / split}'\ngsd_cm = {GSD_CM}\nclasses = ['building']\n"
            f"exclude = {json.dumps(spare if split == 'valid' else [])}\n"
            for split in splits
        )
    )
    return path


def train_retinanet(dataset, minutes, folder):
    """Returns the network, its steps, and the factor by which it wants tiles resized."""
    plan = plan_training(dataset, "", TrainingOptions(PRESETS["fast"]))
    card = replace(plan.card, architecture=replace(plan.card.architecture, rotated=False))
    with cut_patches(plan.dataset.split("train"), card, folder / "patches") as patches:
        sampler = Sampler(patches, card, crop_size(plan.boxes, patches), batch_size=4)
        return *fit_retinanet(sampler, minutes), GSD_CM / card.gsd_cm


def fit_retinanet(sampler, minutes):
    backbone = resnet_fpn_backbone(
        backbone_name="resnet50",
        weights=None,
        returned_layers=[2, 3, 4],
        extra_blocks=LastLevelP6P7(256, 256),
    )
    imagenet = timm.create_model(PRESETS["baseline"].backbone, pretrained=True, num_classes=0)
    backbone.body.load_state_dict(imagenet.state_dict())
    network = RetinaNet(backbone, 1, score_thresh=LOWEST_SCORE).train()
    network.transform.resize = lambda image, target: (image, target)
    optimiser = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], 1e-4)
    deadline = time.monotonic() + 60 * minutes
    for step in count():
        if time.monotonic() > deadline:
            return network.eval(), step
        images, _, labels = sampler.batch(step)
        targets = [
            {"boxes": envelopes(each.boxes[~each.ignored]), "labels": each.classes[~each.ignored]}
            for each in labels
        ]
        optimiser.zero_grad()
        sum(network(list(images.permute(0, 3, 1, 2) / 255), targets).values()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimiser.step()


@torch.inference_mode()
def run_retinanet(network, factor, path):
    rgb = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    small = cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    (found,) = network([torch.from_numpy(small).permute(2, 0, 1) / 255])
    boxes, scores, labels = (found[key].numpy() for key in ("boxes", "scores", "labels"))
    return Detections(Boxes.from_bounds(boxes / factor), scores.astype(float), labels)


def main(minutes, folder):
    training = write_recipe(folder / "training.toml", ["train", "valid"])
    testing = write_recipe(folder / "testing.toml", ["test"])
    scenes = load_dataset(testing).scenes

    def row(name, steps, scores, started):
        ms = 1000 * (time.perf_counter() - started) / len(scenes)
        print(
            f"| {name} | {steps} | {scores.map50:.3f} | {scores.map:.3f} | {ms:.0f} |", flush=True
        )

    print("| Network | Steps | AP50 | AP50:95 | ms a tile |\n|---|---|---|---|---|")
    for name, options in RUNS.items():
        output = folder / "model.geodet"
        trained = geodet.train(training, output, minutes=minutes, overwrite=True, **options)
        started = time.perf_counter()
        row(name, trained.history.step, geodet.evaluate(testing, model=trained.model), started)

    network, steps, factor = train_retinanet(load_dataset(training), minutes, folder)
    started = time.perf_counter()
    found = [run_retinanet(network, factor, scene.path) for scene in scenes]
    row("RetinaNet", steps, score(scenes, found, ["building"]), started)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(float(sys.argv[1]) if len(sys.argv) > 1 else 3, Path(scratch))
