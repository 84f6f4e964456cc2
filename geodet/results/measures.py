"""The true size and direction of boxes on the ground, and boxes from those again."""

import numpy as np
import pandas
from pyproj import CRS, Geod

from geodet.arrays import Bools, Floats
from geodet.boxes import Boxes
from geodet.imagery.placement import ground_vectors


def measure(in_pixels: Boxes, on_map: Boxes, crs: CRS, is_round: Bools) -> dict[str, Floats]:
    """The fields in `SIZE_COLUMNS`, for the same boxes in their image and in a CRS."""
    first, below, _, beside = on_map.corners.swapaxes(0, 1)
    sides = ground_vectors(crs, first, beside), ground_vectors(crs, first, below)
    boxes = Boxes.from_sides(*sides)
    width, height = Boxes.from_sides(*in_pixels.envelope_sides(sides)).sizes.T
    east, north = np.where((boxes.sizes.argmax(axis=1) == 0)[:, None], *sides).T
    diameters = boxes.sizes.mean(axis=1)
    metres = {
        "width_m": width,
        "height_m": height,
        "length_m": np.where(is_round, diameters, boxes.lengths),
        "breadth_m": np.where(is_round, diameters, boxes.sizes.min(axis=1)),
        "area_m2": boxes.areas * np.where(is_round, np.pi / 4, 1),
    }
    angles = np.degrees(np.arctan2(east, north)).round(1) % 180
    return {name: values.round(2) for name, values in metres.items()} | {
        "angle_deg": np.where(is_round, np.nan, angles.round(1))
    }


def boxes_from_fields(table: pandas.DataFrame) -> Boxes:
    """Boxes in degrees, from the centres and sizes that a CSV holds."""
    sizes, radians = table[["width_m", "height_m"]].to_numpy(), np.zeros(len(table))
    if "angle_deg" in table:
        known = table["angle_deg"].notna().to_numpy()
        sizes = np.where(known[:, None], table[["length_m", "breadth_m"]], sizes)
        radians = np.radians(90 - table["angle_deg"].fillna(90).to_numpy())
    east, north = Boxes.from_centres((0, 0), sizes, radians).corners.reshape(-1, 2).T
    lon, lat = table[["lon", "lat"]].to_numpy().repeat(4, axis=0).T
    bearings, distances = np.degrees(np.arctan2(east, north)), np.hypot(east, north)
    corners = np.column_stack(Geod(ellps="WGS84").fwd(lon, lat, bearings, distances)[:2])
    return Boxes(corners.reshape(-1, 4, 2))
