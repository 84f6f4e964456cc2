"""Reading saved predictions: what `detect` writes, or COCO results."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas
import shapely

from geodet.boxes import Detections
from geodet.errors import InputError, reason
from geodet.imagery.placement import shapes_to_pixels
from geodet.imagery.raster import Raster
from geodet.labels.coco import read_json
from geodet.labels.dataset import Dataset, Scene
from geodet.models.card import class_key
from geodet.results.mapping import PIXEL_COLUMNS
from geodet.vector.reading import read_csv, read_layer


def read_predictions(path: Path, dataset: Dataset, scenes: Sequence[Scene]) -> list[Detections]:
    """Each scene's detections, with classes that index the data set's."""
    try:
        if path.suffix.lower() == ".json" and isinstance(results := read_json(path), list):
            table = _from_coco(results, scenes)
        else:
            table = _from_layer(path, scenes)
        numbers = table[[*PIXEL_COLUMNS, "confidence"]].to_numpy(float)
    except KeyError as error:
        raise InputError(f"{path} holds no predictions: it lacks {error}.") from error
    except InputError:
        raise
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read predictions from {path}: {reason(error)}.") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"{path} has a prediction with no box or no confidence.")

    indexes = {class_key(name): index for index, name in enumerate(dataset.classes)}
    names = table["class"].astype(str)
    classes = names.map({name: indexes.get(class_key(name), -1) for name in names.unique()})
    found = Detections(numbers[:, :4], numbers[:, 4], classes.to_numpy(int))
    rows = table.groupby("image").indices
    if len(table) and not (rows and (found.classes >= 0).any()):
        what = "a class that is labelled" if rows else "an image that is scored"
        raise InputError(f"No prediction in {path} is for {what}.")
    return [found[rows.get(str(scene.path), np.empty(0, int))] for scene in scenes]


def _from_coco(results: list[dict[str, Any]], scenes: Sequence[Scene]) -> pandas.DataFrame:
    """COCO results name images and classes by the ids of the labels, or images by file stem."""
    by_id = {scene.path.stem: scene for scene in scenes}
    by_id |= {str(scene.image_id): scene for scene in scenes if scene.image_id is not None}
    rows = []
    for result in results:
        left, top, width, height = result["bbox"]
        scene, category = by_id.get(str(result["image_id"])), str(result["category_id"])
        image, name = (str(scene.path), scene.class_ids.get(category, "")) if scene else (None, "")
        rows.append((image, name, result["score"], left, top, left + width, top + height))
    return pandas.DataFrame(rows, columns=["image", "class", "confidence", *PIXEL_COLUMNS])


def _from_layer(path: Path, scenes: Sequence[Scene]) -> pandas.DataFrame:
    table = read_csv(path) if path.suffix.lower() == ".csv" else read_layer(path)
    images = list(dict.fromkeys(scene.path for scene in scenes))
    if set(PIXEL_COLUMNS) <= set(table):
        table["image"] = table["source"].map(_images_by_source(table["source"].unique(), images))
        if table["image"].notna().any() or getattr(table, "crs", None) is None:
            return table

    # Predictions from another raster of the same ground are still good on the map.
    parts = []
    for image in images:
        with Raster(image) as raster:
            boxes = shapely.bounds(
                shapes_to_pixels(table["geometry"], raster.placement, raster.path)
            )
        own = table[["class", "confidence"]].assign(image=str(image))
        own[PIXEL_COLUMNS] = boxes
        parts.append(
            own[((boxes[:, :2] < (raster.width, raster.height)) & (boxes[:, 2:] > 0)).all(1)]
        )
    return pandas.concat(parts, ignore_index=True)


def _images_by_source(sources: Sequence[str], images: Sequence[Path]) -> dict[str, str]:
    """A source is the tail of its image's path."""
    by_name = defaultdict(list)
    for image in images:
        by_name[image.name].append(image)
    matched = {}
    for source in sources:
        tail = PurePosixPath(source)
        fits = [
            i for i in by_name[tail.name] if i.absolute().parts[-len(tail.parts) :] == tail.parts
        ]
        if len(fits) > 1:
            raise InputError(f"The source {source} could be {fits[0]} or {fits[1]}. Pass --split.")
        if fits:
            matched[source] = str(fits[0])
    return matched
