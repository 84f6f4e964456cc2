"""Draws a small georeferenced car park, so that the examples need no download.

It is a drawing: it shows that geodet works, and says nothing of its accuracy on real imagery.
"""

from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.transform import Affine

PX_PER_M = 20
WIDTH_M, HEIGHT_M = 64, 48
PAINTS = [(238, 238, 235), (185, 188, 192), (165, 30, 30), (35, 65, 140), (42, 44, 48)]
GLASS = (28, 36, 46)

# The right half of a car that points up, in metres from its centre.
BODY = [(0.5, -2.25), (0.82, -2.05), (0.92, -1.5), (0.92, 1.7), (0.8, 2.15), (0.5, 2.25)]
CABIN = [(0.4, -1.2), (0.76, -1.0), (0.8, 0.3), (0.72, 1.7), (0.4, 1.82)]
ROOF = [(0.3, -0.45), (0.62, -0.38), (0.62, 1.2), (0.3, 1.26)]


def draw_car_park(path: Path, seed: int = 0, east_m: float = 0) -> geopandas.GeoDataFrame:
    """Write a GeoTIFF, and return the outlines of its cars."""
    random = np.random.default_rng(seed)
    size = (WIDTH_M * PX_PER_M, HEIGHT_M * PX_PER_M)
    image = np.full((*size[::-1], 3), (88, 116, 62), np.float32)

    def fill(points_m, colour):
        cv2.fillPoly(image, [(np.array(points_m) * PX_PER_M).round().astype(np.int32)], colour)

    fill([(3, 3), (61, 3), (61, 45), (3, 45)], (122, 122, 124))
    outlines = []
    for y in (7, 21, 26.5, 41):
        for x in np.arange(6.5, 59, 2.7):
            fill(np.add([(0, -2.6), (0.1, -2.6), (0.1, 2.6), (0, 2.6)], (x - 1.4, y)), (225,) * 3)
            if random.random() < 0.35:
                continue
            heading = random.normal(0, 0.03) + np.pi * random.integers(2)
            turn = cv2.getRotationMatrix2D((0, 0), np.degrees(heading), random.uniform(0.92, 1))
            centre = random.normal((x, y), 0.08)
            body, cabin, roof = (
                np.vstack([half, np.multiply(half[::-1], (-1, 1))]) @ turn[:, :2].T + centre
                for half in (BODY, CABIN, ROOF)
            )
            paint = PAINTS[random.integers(len(PAINTS))]
            fill(body + np.array((0.3, 0.3)), (48, 50, 58))
            fill(body, paint)
            fill(cabin, GLASS)
            fill(roof, np.add(paint, 12).tolist())
            outlines.append(body * PX_PER_M)

    stains = cv2.resize(random.normal(0, 4, (12, 16)), size, interpolation=cv2.INTER_CUBIC)
    grain = stains + random.normal(0, 5, size[::-1])
    pixels = cv2.GaussianBlur(image + grain[..., None], (0, 0), 1).clip(0, 255).astype(np.uint8)

    crs, grid = "EPSG:32633", Affine(1 / PX_PER_M, 0, 500_000 + east_m, 0, -1 / PX_PER_M, 6_000_000)
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", *size, 3, crs, grid, "uint8") as raster:
        raster.write(pixels.transpose(2, 0, 1))
    shapes = [shapely.Polygon(np.column_stack(grid * outline.T)) for outline in outlines]
    return geopandas.GeoDataFrame({"class": ["car"] * len(shapes)}, geometry=shapes, crs=crs)
