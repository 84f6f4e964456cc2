import numpy as np
import pytest

import geodet
from tests.helpers import PIXELS, assert_boxes, scene, write_raster


@pytest.mark.parametrize("size", [6, 40, 120])
def test_an_object_slid_over_seams_and_corners_is_always_one_whole_box(size, tmp_path, blobs):
    # Cores are 128 px, so each object of the diagonal meets a four-chip corner 1 px further on.
    offsets = range(-size - 2, 3, 1 if size < 100 else 3)
    boxes = [
        (256 * (i + 1) + offset, top, 256 * (i + 1) + offset + size, top + size)
        for i, offset in enumerate(offsets)
        for top in (128 + offset, 260)
    ]
    path = write_raster(tmp_path / "a.tif", scene(boxes, 256 * (len(offsets) + 1), 384))
    assert_boxes(geodet.detect(path, model=blobs, chip_size=128), boxes)


def test_objects_on_a_patch_of_imagery_in_an_empty_chip_are_found(tmp_path, blobs):
    boxes = [(400, 300, 440, 320), (560, 480, 600, 500)]
    pixels = np.zeros((4, 900, 900), np.uint8)
    pixels[:3], pixels[3, 300:500, 400:600] = scene(boxes, 900, 900), 255
    assert_boxes(geodet.detect(write_raster(tmp_path / "a.tif", pixels), model=blobs), boxes)


def test_there_is_no_cap_on_objects_in_a_chip(tmp_path, blobs):
    boxes = [(x, y, x + 8, y + 8) for x in range(0, 480, 16) for y in range(0, 480, 16)]
    found = geodet.detect(write_raster(tmp_path / "a.tif", scene(boxes, 480, 480)), model=blobs)
    assert (len(found), blobs.runner().chips) == (900, 1)


def test_filtering_a_low_threshold_equals_running_at_a_high_one(tmp_path, blobs):
    pixels = scene([], 400, 64)
    for index, level in enumerate(range(150, 250, 10)):
        pixels[:, 10:30, 40 * index : 40 * index + 20] = level
    path = write_raster(tmp_path / "a.tif", pixels)
    low, high = (geodet.detect(path, model=blobs, threshold=t) for t in (0.01, 0.8))
    assert (len(low), len(high)) == (10, 4)
    np.testing.assert_array_equal(low[low.confidence >= 0.8][PIXELS], high[PIXELS])
