"""Other toolkits' ONNX detectors: YOLO-family and RT-DETR exports, GeoDeep and Deepness models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from geodet.arrays import Pixels
from geodet.boxes import Detections
from geodet.errors import ModelError, reason
from geodet.models.card import Card, ClassInfo
from geodet.models.cpu_runner import open_session
from geodet.models.layouts import Layout
from geodet.models.model import Model
from geodet.models.recognition import DET_TYPES, Metadata, recognise
from geodet.models.runner import Candidates, Runner

_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_PADDING = 114  # the grey that YOLO models are trained to ignore
_SLACK_PX = 8
_SIDES_PX = range(128, 4097)
_BATCHES = range(1, 129)
_CORNER_PX = 3


class ForeignModel(Model):
    """Its card is read from the graph's metadata and shapes."""

    def __init__(self, graph: bytes, name: str) -> None:
        self._runner = runner = ForeignRunner(graph, name)
        super().__init__(runner.card, graph, b"")
        self.chip_px = runner.chip_px

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.graph, self.card.name)

    def _start(self, device: str) -> Runner:
        return self._runner


class ForeignRunner:
    device = "cpu"
    batch_size: int

    def __init__(self, graph: bytes, name: str) -> None:
        self._name = name
        self._session = open_session(graph, name)
        try:
            self._describe(Metadata(self._session.get_modelmeta().custom_metadata_map))
        except ModelError:
            raise
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise self._refusal(f"its metadata cannot be read ({reason(error):.100})") from error

    def __call__(self, images: Sequence[Pixels], threshold: float) -> list[Candidates]:
        results = []
        for start in range(0, len(images), self.batch_size):
            outputs = self._run(batch := images[start : start + self.batch_size])
            results += [self._candidates(outputs, index, threshold) for index in range(len(batch))]
        return results

    def _candidates(self, outputs: list[NDArray[Any]], image: int, threshold: float) -> Candidates:
        found = self._layout.detections(outputs, image)
        if self._layout.normalised:
            found = found.with_boxes(found.boxes.scaled(self._size[::-1]))
        self._check(found, threshold)
        found = found[found.scores >= threshold]
        if unnamed := [c for c in np.unique(found.classes) if not 0 <= c < len(self.card.classes)]:
            raise self._refusal(f"its metadata has no name for class {unnamed[0]}")
        # Neighbouring chips centre one object a little differently, so both may keep it.
        return Candidates(found, found.boxes.centres, _SLACK_PX)

    def _check(self, found: Detections, threshold: float) -> None:
        """Refuse an answer that has a known layout's shape and cannot have its meaning."""
        if ((found.scores < -0.05) | (found.scores > 1.05)).any():
            raise self._refusal("its scores are not between 0 and 1, so its layout is unknown")
        sure = found.scores >= max(threshold, self.card.classes[0].threshold)
        in_corner = found.boxes.centres.max(axis=1) < _CORNER_PX
        if sure.any() and in_corner[sure].all() and in_corner.mean() > 0.9:
            raise self._refusal("its boxes are not in pixels, but normalised or left undecoded")
        if self._layout.capped and sure.all():
            raise ModelError(
                f"{self._name} reports at most {len(found)} boxes a chip, and a chip has more. "
                "Export it again with a larger max_det or a smaller imgsz."
            )

    def _run(self, images: Sequence[Pixels]) -> list[NDArray[Any]]:
        """The graph's outputs for a whole batch, which blank images fill up."""
        padded = np.full((self.batch_size, 3, *self._size), _PADDING, np.float32)
        for planes, image in zip(padded, images, strict=False):
            planes[:, : image.shape[0], : image.shape[1]] = image.transpose(2, 0, 1)
        scaled = ((padded / 255 - self._mean) / self._std).astype(self._type, copy=False)
        try:
            return [np.asarray(each) for each in self._session.run(None, {self._input: scaled})]
        except Exception as error:  # the runtime's errors share no narrower base
            raise self._refusal(f"it fails on an image ({reason(error):.200})") from error

    def _describe(self, metadata: Metadata) -> None:
        entry = metadata.get
        for kind in (entry("task", "detect"), entry("model_type", "Detector")):
            if kind not in ("detect", "obb", "Detector"):
                raise self._refusal(f"it is a {kind!r} model, not a detector of boxes")
        self._describe_input(entry("imgsz") or [entry("tiles_size", 640)] * 2)
        self._mean, self._std = (
            np.array(entry(f"standardization_{part}", [default] * 3), np.float32).reshape(3, 1, 1)
            for part, default in (("mean", 0), ("std", 1))
        )
        self._layout = self._recognise(metadata)

        known = metadata.names
        names = [known.get(index, f"class {index}") for index in range(self._layout.class_count)]
        threshold, gsd_cm = float(entry("det_conf", 0.25)), float(entry("resolution", 0)) or None
        margin = max(1 / 8, min(float(entry("tiles_overlap", 0)) / 200, 1 / 4)) * self.chip_px
        # Ultralytics suppresses rotated boxes at a ProbIoU of 0.7, a true IoU of about 0.5.
        usual_iou = 0.5 if entry("task") == "obb" else 0.7
        self.card = Card(
            self._name,
            [ClassInfo(name, threshold) for name in names],
            gsd_cm=gsd_cm,
            coarsest_gsd_cm=gsd_cm,
            margin_px=32 * int(np.ceil(margin / 32)),
            nms_iou=float(entry("det_iou_thresh", usual_iou)),
            description=f"An ONNX detector that takes chips of {self.chip_px} px.",
        )

    def _describe_input(self, stated_size: Sequence[int]) -> None:
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].shape[1] != 3:
            taken = " and ".join(str(each.shape) for each in inputs) or "nothing"
            raise self._refusal(f"it takes {taken}, not RGB images as [batch, 3, rows, columns]")
        first = inputs[0]
        if first.type not in _INPUT_TYPES:
            raise self._refusal(f"it takes {first.type}, not floats")
        self._input, self._type = first.name, _INPUT_TYPES[first.type]
        self.batch_size = first.shape[0] if isinstance(first.shape[0], int) else 1
        if self.batch_size not in _BATCHES:
            raise self._refusal(f"its batch is {self.batch_size}. Export it with a batch of 1")
        sides = zip(first.shape[2:], stated_size, strict=True)
        self._size = [side if isinstance(side, int) else int(stated) for side, stated in sides]
        if not all(side in _SIDES_PX for side in self._size):
            raise self._refusal(f"its chips are {self._size} px, outside 128 to 4,096")
        self.chip_px: int = min(self._size) // 32 * 32

    def _recognise(self, metadata: Metadata) -> Layout:
        """Declared shapes may be symbolic, so this runs the graph."""
        det_type, named = metadata.get("det_type"), metadata.class_count
        if det_type is not None and det_type not in DET_TYPES:
            raise self._refusal(f"its det_type {det_type!r} is unknown")
        outputs = self._run([])
        if (layout := recognise(outputs, metadata, self.batch_size)) is None:
            given = " and ".join(str(list(output.shape)) for output in outputs)
            classes = f"of {named} classes" if named else "that needs no class names"
            raise self._refusal(
                f"its output, {given}, is in no {det_type or 'known'} layout {classes}"
            )
        return layout

    def _refusal(self, why: str) -> ModelError:
        return ModelError(f"Cannot use {self._name}: {why}.")
