"""Searching an upload, and the body of the reply."""

import base64
import json
from pathlib import Path
from typing import Any

import cv2

from geodet.detection.outputs import Outputs
from geodet.detection.pipeline import run_search
from geodet.detection.run import Run
from geodet.detection.search import Search
from geodet.errors import InputError
from geodet.imagery.view import overview_picture
from geodet.results.mapping import PIXEL_COLUMNS
from geodet.service.query import Query
from geodet.sources.finding import Input
from geodet.vector.reading import on_earth

RESULT_NAME = "detections"
_PICTURE_PX = 6000


def answer(search: Search, upload: Input, query: Query) -> bytes:
    run = run_search(search, [upload])
    if query.format == "json":
        document = _document(run)
        if query.picture:
            document["picture"] = _picture(search, upload)
        return json.dumps(document, separators=(",", ":")).encode()
    if query.format == "geojson" and not on_earth(run.objects):
        why = f" ({unplaced})" if (unplaced := run.findings[0].unplaced) else ""
        raise InputError(f"{upload.name} is not georeferenced{why}, so it has no GeoJSON.")
    path = Path(upload.path).with_name(f"{RESULT_NAME}.{query.format}")
    Outputs.of(path, layer=None, preview=None, overwrite=False).write(search, run)
    return path.read_bytes()


def _document(run: Run) -> dict[str, Any]:
    found, (findings,) = run.with_unlocated(), run.findings
    columns = (found[field].tolist() for field in ("class", "confidence", *PIXEL_COLUMNS))
    return {
        "detections": [
            {"class": name, "confidence": confidence, "bbox": box}
            for name, confidence, *box in zip(*columns, strict=True)
        ],
        "width": findings.size[0],
        "height": findings.size[1],
        "gsd_cm": findings.scale and findings.scale.mean_cm,
        "gsd_basis": findings.scale and findings.scale.basis,
        "georeferenced": on_earth(run.objects),
    }


def _picture(search: Search, upload: Input) -> dict[str, Any]:
    """The image as geodet reads it: browsers show no TIFF, and turn a JPEG by its EXIF tag."""
    with search.open(upload.path) as raster:
        rgba, view = overview_picture(raster, _PICTURE_PX)
    bgr = cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGR)
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
    return {
        "url": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}",
        "step": view.step.tolist(),
    }
