"""Searching an upload, and the body of the reply."""

import base64
import json
from pathlib import Path
from typing import Any

import cv2

from geodet.detection.batch import Batch, search_sources
from geodet.detection.search import Search
from geodet.errors import InputError
from geodet.imagery.view import overview_picture
from geodet.results.mapping import pixel_table
from geodet.results.schema import PIXEL_COLUMNS
from geodet.service.query import Query
from geodet.sources.source import Source
from geodet.vector.reading import on_earth
from geodet.vector.writing import Target

RESULT_NAME = "detections"
_PICTURE_PX = 6000


def answer(search: Search, upload: Source, query: Query) -> bytes:
    batch = search_sources(search, [upload])
    if query.format == "json":
        document = _document(search, batch)
        if query.picture:
            document["picture"] = _picture(upload)
        return json.dumps(document, separators=(",", ":")).encode()
    if query.format == "geojson" and not on_earth(batch.result.objects):
        why = f" ({unplaced})" if (unplaced := batch.scanned[0].unplaced) else ""
        raise InputError(f"{upload.name} is not georeferenced{why}, so it has no GeoJSON.")
    path = Path(upload.path).with_name(f"{RESULT_NAME}.{query.format}")
    batch.result.write(Target.of(path))
    return path.read_bytes()


def _document(search: Search, batch: Batch) -> dict[str, Any]:
    (scanned,) = batch.scanned
    table = pixel_table([scanned], search.scanner.card.classes)
    columns = (table[field].tolist() for field in ("class", "confidence", *PIXEL_COLUMNS))
    rows = zip(scanned.detections.boxes.corners.round(2).tolist(), *columns, strict=True)
    return {
        "detections": [
            {"class": name, "confidence": confidence, "bbox": envelope, "corners": corners}
            for corners, name, confidence, *envelope in rows
        ],
        "width": scanned.size[0],
        "height": scanned.size[1],
        "gsd_cm": scanned.scale.mean_cm,
        "gsd_basis": scanned.scale.basis,
        "georeferenced": on_earth(batch.result.objects),
    }


def _picture(upload: Source) -> dict[str, Any]:
    """The image as geodet reads it: browsers show no TIFF, and turn a JPEG by its EXIF tag."""
    with upload.open() as imagery:
        rgba, view = overview_picture(imagery.raster, _PICTURE_PX)
    bgr = cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGR)
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
    return {
        "url": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}",
        "step": view.step.tolist(),
    }
