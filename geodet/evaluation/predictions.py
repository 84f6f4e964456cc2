"""Reading saved predictions: what `detect` writes, or COCO results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from geodet.arrays import Ints
from geodet.boxes import OTHER_CLASS, Boxes, Detections
from geodet.errors import InputError, reason
from geodet.labels.dataset import Dataset, Scene
from geodet.labels.documents import read_json
from geodet.labels.outlines import are_upright_boxes
from geodet.models.card import class_key
from geodet.results.pixels import Overlay
from geodet.results.reading import read_result
from geodet.results.result import Result
from geodet.vector.reading import LayerLike


def read_predictions(
    given: LayerLike, dataset: Dataset, scenes: Sequence[Scene]
) -> list[Detections]:
    """Each scene's detections, with classes that index the data set's, or are `OTHER_CLASS`."""
    is_json = isinstance(given, str | Path) and Path(given).suffix.lower() == ".json"
    if is_json and isinstance(results := read_json(Path(given)), list):
        name, count = str(given), len(results)
        try:
            found = _from_coco(results, dataset, scenes)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{name} is not a list of COCO results: {reason(error)}.") from error
    else:
        result = read_result(given, "predictions")
        name, count = result.name, len(result.objects)
        found = _from_result(result, dataset, scenes)

    every = Detections.concatenate(found)
    if not (np.isfinite(every.scores).all() and np.isfinite(every.boxes.corners).all()):
        raise InputError(f"{name} has a prediction with no box or no confidence.")
    if count and not (every.classes != OTHER_CLASS).any():
        what = "a class that is labelled" if len(every) else "an image that is scored"
        raise InputError(f"No prediction in {name} is for {what}.")
    return found


def _from_coco(
    results: list[dict[str, Any]], dataset: Dataset, scenes: Sequence[Scene]
) -> list[Detections]:
    """COCO results name images and classes by the ids of the labels, or images by file stem."""
    by_image = defaultdict(list)
    for result in results:
        by_image[str(result["image_id"])].append(result)
    found = []
    for scene in scenes:
        own = by_image.get(str(scene.image_id)) or by_image.get(scene.path.stem, [])
        corners, sizes = np.hsplit(
            np.array([each["bbox"] for each in own], float).reshape(-1, 4), 2
        )
        names = (scene.class_ids.get(str(each["category_id"]), "") for each in own)
        scores = np.array([each["score"] for each in own], float)
        boxes = Boxes.from_centres(corners + sizes / 2, sizes)
        found.append(Detections(boxes, scores, _indexes(names, dataset)))
    return found


def _from_result(result: Result, dataset: Dataset, scenes: Sequence[Scene]) -> list[Detections]:
    for field in ("class", "confidence"):
        if field not in result.objects and len(result.objects):
            raise InputError(f"{result.name} holds no predictions: it lacks {field!r}.")
    overlay, layers = Overlay(result, list({s.source.path: s.source for s in scenes}.values())), []
    for scene in scenes:
        with scene.source.open() as imagery:
            layers.append(overlay.on(imagery))
    # An upright model's boxes are so on the map or in its pixels, if not in those of this raster.
    in_pixels = np.concatenate([rows.geometry.to_numpy() for rows in layers])
    upright = any(map(are_upright_boxes, (result.objects.geometry.to_numpy(), in_pixels)))
    return [_detections(*each, dataset, upright) for each in zip(layers, scenes, strict=True)]


def _detections(
    rows: geopandas.GeoDataFrame, scene: Scene, dataset: Dataset, upright: bool
) -> Detections:
    if rows.empty:
        return Detections()
    outlines = list(map(shapely.get_coordinates, rows.geometry))
    boxes = Boxes.around(outlines) if upright else Boxes.along(outlines, scene.gsd_cm or (1, 1))
    # A box that was added by hand has no confidence, and is as sure as can be.
    scores = pandas.to_numeric(rows["confidence"].fillna(1), "coerce").to_numpy(float)
    return Detections(boxes, scores, _indexes(rows["class"].fillna("").astype(str), dataset))


def _indexes(names: Iterable[str], dataset: Dataset) -> Ints:
    indexes = {class_key(name): index for index, name in enumerate(dataset.classes)}
    return np.array([indexes.get(class_key(name), OTHER_CLASS) for name in names], int)
