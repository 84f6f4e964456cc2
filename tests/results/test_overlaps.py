import numpy as np
import pytest
from pyproj import Transformer

import geodet
from tests.helpers import GRID, UTM, scene, write_raster

CARS = [
    (20, 20, 60, 40),
    (130, 20, 170, 40),  # on the upright seam
    (145, 44, 185, 64),  # and beside that one
    (110, 150, 152, 170),  # over it by a sliver
    (40, 90, 60, 130),  # on the level seam
    (130, 90, 170, 110),  # on the corner of all four
    (200, 60, 240, 98),
    (243, 102, 283, 122),  # corner to corner with the last, across the seam
]


def write_tiles(folder, overlap):
    pixels = scene(CARS)
    for col in (0, 150):
        for row in (0, 100):
            left, top = max(col - overlap, 0), max(row - overlap, 0)
            part = pixels[:, top : row + 100 + overlap, left : col + 150 + overlap]
            write_raster(
                folder / f"{col}_{row}.tif", part, transform=GRID @ GRID.translation(left, top)
            )


def in_order(frame):
    rows = np.column_stack([frame.bounds, frame.width_m, frame.height_m]).round(2)
    return sorted(rows.tolist())


@pytest.mark.parametrize("overlap", [0, 1, 5, 15, 60])
def test_tiles_give_what_the_whole_raster_does(overlap, tmp_path, blobs):
    write_tiles(tmp_path / "tiles", overlap)
    whole = geodet.detect(write_raster(tmp_path / "whole.tif", scene(CARS)), model=blobs)
    tiled = geodet.detect(tmp_path / "tiles", model=blobs)
    assert in_order(tiled) == in_order(whole)
    assert tiled.col_min.min() >= 0 and tiled.col_max.max() <= 150 + overlap


def test_the_same_ground_in_another_crs(ortho, blobs):
    to_feet = "+proj=utm +zone=33 +datum=WGS84 +units=us-ft"
    corner = Transformer.from_crs(UTM, to_feet, always_xy=True).transform(GRID.c + 0.2, GRID.f)
    grid = GRID.translation(*corner) @ GRID.scale(0.328083, -0.328083)
    write_raster(ortho.with_name("twin.tif"), crs=to_feet, transform=grid)
    found = geodet.detect(ortho.parent, model=blobs)
    assert len(found) == 3 and found.crs == UTM


def test_a_whole_box_beats_one_that_a_ragged_edge_cuts(ortho, blobs):
    pixels = scene(colour=(250, 250, 250))
    pixels[:, :, :45] = 0
    write_raster(ortho.with_name("ragged.tif"), pixels, nodata=0)
    found = geodet.detect(ortho.parent, model=blobs)
    assert sorted(found.width_m) == [2, 4, 4]
