import numpy as np
import pytest

from geodet.imagery.raster import Raster
from tests.helpers import write_raster

TEN_NM = (444, 475, 531, 560, 650, 668, 705, 717, 740, 842)


def chosen(tmp_path, count, edit):
    pixels = np.zeros((count, 8, 8), np.uint8)
    with Raster(write_raster(tmp_path / "a.tif", pixels, edit)) as raster:
        return raster.bands.rgb


@pytest.mark.parametrize(
    ("descriptions", "rgb"),
    [
        ([f"{nm:f} Nanometers" for nm in TEN_NM], (6, 4, 2)),
        ([f"Band {i} ({nm / 1000:f} Micrometers)" for i, nm in enumerate(TEN_NM, 1)], (6, 4, 2)),
        (["B1_475nm", "B2_560nm", "B3_668nm", "B4_842nm"], (3, 2, 1)),
        (["0.45-0.51 µm", "0.53-0.59 µm", "0.64-0.67 µm"], (3, 2, 1)),
        (["842", "668", "560", "475"], (2, 3, 4)),
        (["0.475", "0.56", "0.668"], (3, 2, 1)),
        (["Green 560 nm", "Red 650 nm", "Red edge 730 nm", "NIR 860 nm"], (2, 1, 1)),
        (["Coastal blue", "Blue", "Green", "Red"], (4, 3, 2)),
        (["Band 1", "Band 2", "Band 3", "Band 4"], (1, 2, 3)),
    ],
)
def test_bands_by_their_descriptions(descriptions, rgb, tmp_path):
    def edit(dataset):
        dataset.descriptions = descriptions

    assert chosen(tmp_path, len(descriptions), edit) == rgb


@pytest.mark.parametrize(
    ("domain", "key", "unit_nm"),
    [
        (None, "wavelength", 1),
        (None, "WAVELENGTH", 1000),
        (None, "CentralWavelength", 1),
        (None, "center_wavelength", 1000),
        ("IMAGERY", "CENTRAL_WAVELENGTH_UM", 1000),
    ],
)
def test_bands_by_wavelengths_in_their_metadata(domain, key, unit_nm, tmp_path):
    def edit(dataset):
        for band, nm in enumerate(TEN_NM, 1):
            dataset.update_tags(band, ns=domain, wavelength_units="any", **{key: nm / unit_nm})

    assert chosen(tmp_path, 10, edit) == (6, 4, 2)
