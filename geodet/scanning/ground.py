"""The ground that a scan covers: where its chips held imagery."""

import cv2
import shapely

from geodet.arrays import Pixels
from geodet.imagery.view import View
from geodet.scanning.grid import Chip

_LEAST_AREA_PX = 64  # smaller islands and holes are noise along a compressed edge
_TOLERANCE_PX = 3


def chip_ground(chip: Chip, alpha: Pixels) -> shapely.Geometry:
    """The part of the chip's core that has imagery, in the view's pixels."""
    core = shapely.box(*chip.core)
    if alpha[chip.core.within(chip.context)].all():
        return core
    contours, _ = cv2.findContours(
        alpha, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=chip.context[:2]
    )
    rings = [
        cv2.approxPolyDP(contour, _TOLERANCE_PX, closed=True)[:, 0]
        for contour in contours
        if cv2.contourArea(contour) >= _LEAST_AREA_PX
    ]
    ground = shapely.Polygon()
    for ring in rings:
        if len(ring) > 2:  # a ring inside another is a hole in it
            ground ^= shapely.make_valid(shapely.Polygon(ring + 0.5), method="structure")
    # Contours run through the centres of the outermost pixels.
    return ground.buffer(0.5, join_style="mitre") & core


def source_ground(ground: shapely.Geometry, view: View) -> shapely.Geometry:
    """The union of the chips' ground, in source pixels and with no needless corners."""
    parts = shapely.get_parts(ground)
    areas = shapely.multipolygons(parts[shapely.area(parts) > 0]) or shapely.MultiPolygon()
    # The view's last row and column may lie partly past the source, or stop just short of its edge.
    outline = view.shape_to_source(areas.simplify(1).buffer(1, join_style="mitre"))
    return outline & shapely.box(0, 0, *view.raster.size)
