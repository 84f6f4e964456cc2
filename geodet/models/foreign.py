"""Other toolkits' ONNX detectors: YOLO-family exports, and GeoDeep and Deepness models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import yaml

from geodet.arrays import Pixels
from geodet.errors import ModelError, reason
from geodet.models import layouts
from geodet.models.card import Card, ClassInfo
from geodet.models.cpu_runner import open_session
from geodet.models.model import Model
from geodet.models.runner import Candidates, Runner

_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_PADDING = 114  # the grey that YOLO models are trained to ignore
_SLACK_PX = 8
_SIDES_PX = range(128, 4097)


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
    batch_size = 1

    def __init__(self, graph: bytes, name: str) -> None:
        self._name = name
        self._session = open_session(graph, name)
        try:
            self._describe(self._session.get_modelmeta().custom_metadata_map)
        except ModelError:
            raise
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise self._refusal(f"its metadata cannot be read ({reason(error):.100})") from error

    def __call__(self, images: Sequence[Pixels], threshold: float) -> list[Candidates]:
        return [self._find(image, threshold) for image in images]

    def _find(self, image: Pixels, threshold: float) -> Candidates:
        found = self._layout(self._run(image))
        sure = found.scores >= max(threshold, self.card.classes[0].threshold)
        if self._layout is layouts.finished_rows and sure.all():
            raise ModelError(
                f"{self._name} reports at most {len(found)} boxes a chip, and a chip has more. "
                "Export it again with a larger max_det."
            )
        found = found[found.scores >= threshold]
        if len(found) and found.classes.max() >= len(self.card.classes):
            raise self._refusal(f"its metadata has no name for class {found.classes.max()}")
        # Neighbouring chips centre one object a little differently, so both may keep it.
        return Candidates(found, found.boxes.centres, _SLACK_PX)

    def _run(self, image: Pixels) -> layouts.Tensors:
        padded = np.full((3, *self._size), _PADDING, np.float32)
        padded[:, : image.shape[0], : image.shape[1]] = image.transpose(2, 0, 1)
        scaled = ((padded / 255 - self._mean) / self._std).astype(self._type, copy=False)
        try:
            return list(self._session.run(None, {self._input: scaled[None]}))
        except Exception as error:  # the runtime's errors share no narrower base
            raise self._refusal(f"it fails on a single image ({reason(error):.200})") from error

    def _describe(self, texts: dict[str, str]) -> None:
        def entry(key: str, default: Any = None) -> Any:
            """Some writers use JSON and others Python literals; YAML reads both."""
            return yaml.safe_load(texts[key]) if key in texts else default

        for kind in (entry("task", "detect"), entry("model_type", "Detector")):
            if kind not in ("detect", "Detector"):
                raise self._refusal(f"it is a {kind!r} model, not a detector of upright boxes")
        self._describe_input(entry("imgsz") or [entry("tiles_size", 640)] * 2)
        self._mean, self._std = (
            np.array(entry(f"standardization_{part}", [default] * 3), np.float32).reshape(3, 1, 1)
            for part, default in (("mean", 0), ("std", 1))
        )
        names = entry("class_names") or entry("names") or {}
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        names = {int(index): str(name) for index, name in pairs}
        finished = entry("end2end") or dict(entry("args", {})).get("nms")
        count = self._choose_layout(entry("det_type"), bool(finished), max(names, default=-1) + 1)

        threshold, gsd_cm = float(entry("det_conf", 0.25)), float(entry("resolution", 0)) or None
        margin = max(1 / 8, min(float(entry("tiles_overlap", 0)) / 200, 1 / 4)) * self.chip_px
        self.card = Card(
            self._name,
            [ClassInfo(names.get(index, f"class {index}"), threshold) for index in range(count)],
            gsd_cm=gsd_cm,
            coarsest_gsd_cm=gsd_cm,
            margin_px=32 * int(np.ceil(margin / 32)),
            nms_iou=float(entry("det_iou_thresh", 0.7)),
            description=f"An ONNX detector that takes chips of {self.chip_px} px.",
        )

    def _describe_input(self, stated_size: Sequence[int]) -> None:
        inputs = self._session.get_inputs()
        first = inputs[0]
        if len(inputs) > 1 or len(first.shape) != 4 or first.shape[1] != 3:
            taken = " and ".join(str(each.shape) for each in inputs)
            raise self._refusal(f"it takes {taken}, not one RGB image as [1, 3, rows, columns]")
        if first.type not in _INPUT_TYPES:
            raise self._refusal(f"it takes {first.type}, not floats")
        self._input, self._type = first.name, _INPUT_TYPES[first.type]
        sides = zip(first.shape[2:], stated_size, strict=True)
        self._size = [side if isinstance(side, int) else int(stated) for side, stated in sides]
        if not all(side in _SIDES_PX for side in self._size):
            raise self._refusal(f"its chips are {self._size} px, outside 128 to 4,096")
        self.chip_px: int = min(self._size) // 32 * 32

    def _choose_layout(self, det_type: str | None, finished: bool, named: int) -> int:
        """Returns the number of classes. Declared shapes may be symbolic, so it runs the graph."""
        if det_type is not None and det_type not in layouts.BY_DET_TYPE:
            raise self._refusal(f"its det_type {det_type!r} is unknown")
        shapes = [output.shape for output in self._run(np.empty((0, 0, 3), np.uint8))]
        first, fitting = shapes[0], {}
        if [len(shape) for shape in shapes] == [2, 1, 1] and first[1] == 4:
            fitting = {layouts.separate_arrays: named or 1}
        elif len(first) == 3 and first[2] == 6 and finished:
            fitting, det_type = {layouts.finished_rows: named or 1}, None
        elif len(first) == 3 and 5 <= first[1] < first[2] and len(shapes) == 1:
            fitting = {layouts.class_columns: first[1] - 4}
        elif len(first) == 3 and 6 <= first[2] < first[1] and (first[1] > 1000 or det_type):
            rows = (layouts.objectness_rows, layouts.unused_objectness_rows)
            fitting = dict.fromkeys(rows, first[2] - 5)
        layout = layouts.BY_DET_TYPE[det_type] if det_type else next(iter(fitting), None)
        if layout not in fitting or named > fitting[layout]:
            given = " and ".join(str(list(shape)) for shape in shapes)
            wanted = f"{det_type or 'known'} layout{f' of {named} classes' if named else ''}"
            raise self._refusal(f"its output, {given}, is in no {wanted}")
        self._layout: layouts.Layout = layout
        return fitting[layout]

    def _refusal(self, why: str) -> ModelError:
        return ModelError(f"Cannot use {self._name}: {why}.")
