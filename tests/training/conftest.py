import pytest

from tests.helpers import PLANTED, scene, write_labels, write_raster


@pytest.fixture
def plot(tmp_path):
    raster = write_raster(tmp_path / "plot.tif", scene(PLANTED, 640, 384))
    return raster, write_labels(tmp_path / "labels.gpkg", PLANTED, "hut")
