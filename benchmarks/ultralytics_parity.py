"""Real Ultralytics exports through geodet: the library's own boxes, and none doubled on seams.

    PEER_PYTHON benchmarks/ultralytics_parity.py PATH_OF_THE_GEODET_COMMAND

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
import torch
from torchvision.ops import box_convert, box_iou
from ultralytics import YOLO
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel

STEPS = 300
random = np.random.default_rng(0)


def scene(side):
    """An image, and its boxes: one to each 64 px cell, so that none touch."""
    image = random.integers(40, 90, (side, side, 3), np.uint8)
    cells = np.stack(np.meshgrid(*[np.arange(0, side, 64)] * 2), -1).reshape(-1, 2)
    corners = cells + random.integers(2, 28, cells.shape)
    boxes = np.hstack([corners, corners + random.integers(16, 34, cells.shape)])
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = random.integers(180, 255, 3)
    return image, torch.tensor(boxes).float()


def exported(name):
    network = DetectionModel(f"{name}.yaml", nc=1, verbose=False).train()
    network.args, network.names = get_cfg(), {0: "block"}
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=STEPS)
    for _ in range(STEPS):
        images, boxes = zip(*(scene(128) for _ in range(4)), strict=True)
        batch = {
            "img": torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255,
            "bboxes": box_convert(torch.cat(boxes) / 128, "xyxy", "cxcywh"),
            "cls": torch.zeros(16, 1),
            "batch_idx": torch.arange(4.0).repeat_interleave(4),
        }
        optimiser.zero_grad()
        network.loss(batch)[0].sum().backward()
        optimiser.step()
        schedule.step()
    wrapper = YOLO(f"{name}.yaml")
    network.args, network.task = wrapper.model.args, "detect"
    wrapper.model = network.eval()
    return wrapper.export(format="onnx", imgsz=320)


def through_geodet(model, image):
    cv2.imwrite("scene.png", image)
    command = [sys.argv[1], "detect", "scene.png", "--model", model, "-o", "found.csv"]
    subprocess.run([*command, "--overwrite"], check=True, capture_output=True)
    table = np.genfromtxt("found.csv", delimiter=",", names=True)
    return torch.tensor(table[["col_min", "row_min", "col_max", "row_max"]].tolist())


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name in ("yolo11n", "yolo26n"):
        model, (image, _) = exported(name), scene(320)
        theirs, ours = YOLO(model, "detect")(image)[0].boxes.xyxy, through_geodet(model, image)
        gap = torch.cdist(ours, theirs, p=torch.inf).min(dim=1).values.max()
        print(f"{name}, one chip: {len(ours)} boxes and its own {len(theirs)}, within {gap:.2f} px")

        image, truth = scene(1280)
        image, truth = np.roll(image, 32, (0, 1)), truth + 32  # onto the seams
        truth = truth[(truth < 1280).all(dim=1)]
        once = ((box_iou(truth, through_geodet(model, image)) > 0.1).sum(dim=1) == 1).sum()
        print(f"{name}, across seams: {once} of {len(truth)} objects have exactly one box")
