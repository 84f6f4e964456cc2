"""From each chip's candidates to one set of boxes for the source."""

import numpy as np
import shapely

from geodet.arrays import Pixels
from geodet.boxes import Detections, nms
from geodet.imagery.view import View
from geodet.models.runner import Candidates
from geodet.scanning.grid import Chip


def owned_by(chip: Chip, candidates: Candidates, alpha: Pixels) -> Detections:
    """The candidates that this chip answers for, in the view's pixels.

    Each anchor cell belongs to one core, so an object on a seam is neither cut nor seen twice.
    A box that is centred where there is no imagery is dropped.
    """
    corner = np.array(chip.context[:2])
    origins = candidates.origins + corner
    core = chip.core.grown(candidates.slack_px)
    in_core = ((origins >= core[:2]) & (origins < core[2:])).all(axis=1)
    found = candidates.detections[in_core]
    cols, rows = found.boxes.centres.clip(0, np.array(alpha.shape[::-1]) - 1).astype(int).T
    found = found[alpha[rows, cols] > 0]
    return found.with_boxes(found.boxes.shifted(corner))


def merge(
    found: Detections, view: View, nms_iou: float, region: shapely.Geometry | None = None
) -> Detections:
    """Global per-class NMS. Returns source pixels, best first; only boxes centred in `region`."""
    found = found.with_boxes(view.to_source(found.boxes).clipped(view.raster.size))
    found = found[found.boxes.areas > 0]
    found = found[nms(found, nms_iou)]
    if region is not None:
        shapely.prepare(region)
        found = found[shapely.intersects_xy(region, found.boxes.centres)]
    return found
