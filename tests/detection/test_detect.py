import logging

import geopandas
import pytest
import shapely
from PIL import Image

import geodet
from geodet.detection.api import PartialResultError
from geodet.errors import InputError, UsageError
from tests.helpers import BOXES, GRID, PIXELS, UTM, assert_boxes, scene, write_image, write_raster


def write_aoi(path, bounds, crs=UTM):
    geopandas.GeoSeries([shapely.box(*bounds)], crs=UTM).to_crs(crs).to_file(path)
    return path


def test_fields(ortho, blobs):
    found = geodet.detect(ortho, model=blobs)
    sizes = ["width_m", "height_m", "length_m", "breadth_m", "area_m2", "angle_deg"]
    assert list(found) == [
        "class",
        "confidence",
        "source",
        *PIXELS,
        *sizes,
        "object_id",
        "geometry",
    ]
    assert found.object_id.tolist() == [1, 2, 3]
    assert found.sort_values("col_min")[sizes][:2].to_numpy().tolist() == [
        [4, 2, 4, 2, 8.01, 90],
        [2, 4, 4, 2, 8.01, 0],
    ]
    assert set(found.source) == {"ortho.tif"}
    assert found.crs == UTM


def test_classes_are_filtered_by_name_in_any_case(tmp_path, blobs):
    pixels = scene()
    pixels[0, 30:50, 20:60] = 0
    path = write_raster(tmp_path / "a.tif", pixels)
    assert_boxes(geodet.detect(path, model=blobs, classes="Pool"), BOXES[:1])
    with pytest.raises(UsageError, match="car, pool"):
        geodet.detect(path, model=blobs, classes=["boat"])


@pytest.mark.parametrize(("name", "crs"), [("a.geojson", 4326), ("a.gpkg", 3857), ("a.shp", UTM)])
def test_an_object_counts_if_its_centre_is_in_the_aoi(name, crs, tmp_path, blobs):
    path = write_raster(tmp_path / "a.tif", scene(BOXES, 3000, 3000), tiled=True)
    aoi = write_aoi(tmp_path / name, (500_003.5, 6_649_970, 500_025.5, 6_650_000), crs)
    assert_boxes(geodet.detect(path, model=blobs, aoi=aoi), BOXES[:2])
    assert blobs.runner().chips == 1


def test_an_aoi_that_misses_the_imagery_is_an_error(ortho, tmp_path, blobs):
    aoi = write_aoi(tmp_path / "a.gpkg", (600_000, 6_000_000, 600_010, 6_000_010))
    with pytest.raises(InputError, match="does not touch"):
        geodet.detect(ortho, model=blobs, aoi=aoi)


def test_a_folder_goes_into_one_layer(tmp_path, blobs):
    write_raster(tmp_path / "a.tif")
    write_raster(
        tmp_path / "more" / "a.TIF", transform=GRID @ GRID.translation(999, 0), crs="EPSG:32634"
    )
    write_raster(tmp_path / "dsm.tif")
    (tmp_path / "._a.tif").write_bytes(b"resource fork")
    geodet.detect(tmp_path / "a.tif", model=blobs, preview=tmp_path / "preview.png")
    found = geodet.detect(tmp_path, model=blobs)
    assert found.source.value_counts().to_dict() == {"a.tif": 3, "more/a.TIF": 3}
    assert found.crs == UTM and found.total_bounds[2] > 800_000


def test_one_bad_file_does_not_lose_the_others(ortho, blobs):
    ortho.with_name("bad.tif").write_text("not a picture")
    with pytest.raises(PartialResultError, match=r"bad\.tif") as caught:
        geodet.detect(ortho.parent, model=blobs)
    assert_boxes(caught.value.detections)


def test_plain_images_beside_rasters_get_no_invented_position(ortho, blobs):
    write_image(ortho.with_name("plain.png"))
    output = ortho.with_name("out.gpkg")
    found = geodet.detect(ortho.parent, output, model=blobs, gsd_cm=10)
    assert list(found.source) == ["ortho.tif"] * 3
    for result in (found, output):
        assert list(geodet.read_result(result).unlocated.source) == ["plain.png"] * 3
    assert len(geopandas.read_file(output, layer="out")) == 3
    assert_boxes(geopandas.read_file(output, layer="out_unlocated"))


@pytest.mark.parametrize("zoom", [1, 3])
def test_an_unknown_scale_is_estimated_and_said_to_be(zoom, tmp_path, blobs, caplog):
    path = write_image(tmp_path / "a.png", scene().repeat(zoom, 1).repeat(zoom, 2))
    with caplog.at_level(logging.WARNING):
        found = geodet.detect(path, model=blobs)
        geodet.detect(path, model=blobs, threshold=0.99, classes="pool")
    assert_boxes(found, [[zoom * edge for edge in box] for box in BOXES], tolerance=zoom)
    first, second = caplog.messages
    assert first == second
    assert float(first.split("estimated ")[1].split()[0]) == pytest.approx(10 / zoom, rel=0.06)


def test_the_preview_shows_the_boxes(ortho, tmp_path, blobs):
    geodet.detect(ortho, model=blobs, preview=tmp_path / "p.png")
    with Image.open(tmp_path / "p.png") as picture:
        assert picture.getpixel((150, 120)) == (255, 230, 0)
        assert picture.getpixel((160, 120)) == (230, 230, 230)


@pytest.mark.parametrize(
    "option",
    [
        {"threshold": 2},
        {"gsd_cm": 0},
        {"gsd_cm": float("nan")},
        {"bands": "r,g"},
        {"crs": "moon"},
        {"device": "tpu"},
        {"threshold": "high"},
        {"treshold": 0.5},
        {"classes": []},
        {"classes": " , "},
    ],
)
def test_senseless_options_are_refused(option, ortho, blobs):
    with pytest.raises(UsageError, match=next(iter(option))) as caught:
        geodet.detect(ortho, model=blobs, **option)
    assert caught.value.option in option
