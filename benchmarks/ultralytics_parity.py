"""Real Ultralytics exports through geodet: the library's own boxes, and none doubled on seams.

    PEER_PYTHON benchmarks/ultralytics_parity.py PATH_OF_THE_GEODET_COMMAND [NETWORK]...

Each network first learns, for a minute or two, to box bright rectangles.
"""

import os
import subprocess
import sys
import tempfile

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}
os.environ["YOLO_VERBOSE"] = "false"
import cv2
import numpy as np
import pyogrio
import torch
from torchvision.ops import box_iou
from ultralytics import YOLO
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel, OBBModel

STEPS = 300
# With what each is exported. `nms=False` keeps YOLO26's end-to-end head.
EXPORTS = {
    "yolo11n": [{}],
    "yolo26n": [{"nms": False}],
    "yolo11n-obb": [{}, {"nms": True}, {"batch": 4}],
    "yolo26n-obb": [{"nms": False}],
}
random = np.random.default_rng(0)


def scene(side, rotated):
    """An image, and its boxes as centre, size and angle: one to each 64 px cell, so none touch."""
    image = random.integers(40, 90, (side, side, 3), np.uint8)
    cells = np.stack(np.meshgrid(*[np.arange(0, side, 64)] * 2), -1).reshape(-1, 2)
    centres = cells + random.integers(24, 40, cells.shape)
    sizes = random.integers((26, 12), (38, 20), cells.shape)
    angles = random.uniform(-np.pi / 4, 3 * np.pi / 4, (len(cells), 1)) * rotated
    boxes = np.hstack([centres, sizes, angles])
    for outline in corners(boxes):
        colour = random.integers(180, 255, 3).tolist()
        cv2.fillConvexPoly(image, (outline - 0.5).round().astype(np.int32), colour)
    return image, boxes


def corners(boxes):
    return np.array([cv2.boxPoints(((x, y), (w, h), np.degrees(a))) for x, y, w, h, a in boxes])


def envelopes(outlines):
    return torch.tensor(np.hstack([outlines.min(axis=1), outlines.max(axis=1)]))


def trained(name, rotated):
    kind = OBBModel if rotated else DetectionModel
    network = kind(f"{name}.yaml", nc=1, verbose=False).train()
    network.args, network.names = get_cfg(), {0: "block"}
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=STEPS)
    for _ in range(STEPS):
        images, boxes = zip(*(scene(128, rotated) for _ in range(4)), strict=True)
        boxes = torch.tensor(np.vstack(boxes) / (128, 128, 128, 128, 1)).float()
        batch = {
            "img": torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255,
            "bboxes": boxes if rotated else boxes[:, :4],
            "cls": torch.zeros(16, 1),
            "batch_idx": torch.arange(4.0).repeat_interleave(4),
        }
        optimiser.zero_grad()
        network.loss(batch)[0].sum().backward()
        optimiser.step()
        schedule.step()
    wrapper = YOLO(f"{name}.yaml")
    network.args, network.task = wrapper.model.args, wrapper.task
    wrapper.model = network.eval()
    return wrapper


def through_ultralytics(model, image, rotated, batch):
    """The corners of each box."""
    found = YOLO(model, "obb" if rotated else "detect")([image] * batch)[0]
    if rotated:
        return found.obb.xyxyxyxy.numpy()
    return found.boxes.xyxy.numpy()[:, [0, 1, 0, 3, 2, 3, 2, 1]].reshape(-1, 4, 2)


def through_geodet(model, image):
    """The corners of each box, from a result's geometry, in which y is negative."""
    cv2.imwrite("scene.png", image)
    command = [sys.argv[1], "detect", "scene.png", "--model", model, "-o", "found.gpkg"]
    subprocess.run([*command, "--overwrite"], check=True, capture_output=True)
    shapes = pyogrio.read_dataframe("found.gpkg", layer="found").geometry
    return shapes.get_coordinates().to_numpy().reshape(-1, 5, 2)[:, :4] * (1, -1)


def compare(label, model, rotated, batch):
    image, _ = scene(320, rotated)
    theirs, ours = through_ultralytics(model, image, rotated, batch), through_geodet(model, image)
    apart = np.linalg.norm(ours[:, None, :, None] - theirs[None, :, None], axis=-1)
    gap = apart.min(axis=3).max(axis=2).min(axis=1).max()
    print(f"{label}, one chip: {len(ours)} boxes and its own {len(theirs)}, within {gap:.2f} px")

    image, truth = scene(1280, rotated)
    image, truth = np.roll(image, 32, (0, 1)), envelopes(corners(truth)) + 32  # onto the seams
    truth = truth[(truth < 1280).all(dim=1)]
    overlaps = box_iou(truth, envelopes(through_geodet(model, image)))
    once = ((overlaps > 0.1).sum(dim=1) == 1).sum()
    print(f"{label}, across seams: {once} of {len(truth)} objects have exactly one box")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name in sys.argv[2:] or EXPORTS:
        rotated = name.endswith("-obb")
        wrapper = trained(name, rotated)
        for options in EXPORTS[name]:
            model = wrapper.export(format="onnx", imgsz=320, **options)
            compare(f"{name} {options}", model, rotated, options.get("batch", 1))
