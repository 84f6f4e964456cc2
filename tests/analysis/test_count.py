import json

import geopandas
import pandas
import pytest
import shapely

import geodet
from geodet.analysis import counting
from geodet.errors import InputError, OutputError, UsageError
from tests.helpers import UTM, run_cli, scene, write_image, write_raster

X, Y = 500_000, 6_650_000
# The ortho's objects are centred 4, 16 and 26 m east of X.
WEST, EAST, FAR = (shapely.box(X + dx, Y - 50, X + dx + 20, Y) for dx in (0, 20, 900))
TRUE_HECTARES = 0.1 / 0.9996**2


def layer(shapes, crs=UTM, **fields):
    return geopandas.GeoDataFrame(fields, geometry=list(shapes), crs=crs)


def cars(*points, crs=UTM):
    return layer(shapely.points(points), crs, **{"class": ["car"] * len(points)})


@pytest.fixture
def zones(tmp_path):
    layer([WEST, EAST, FAR], name=["west", "east", "=far"]).to_file(path := tmp_path / "zones.gpkg")
    return path


@pytest.fixture
def found(ortho, blobs):
    geodet.detect(ortho, path := ortho.with_name("found.gpkg"), model=blobs)
    return path


def test_each_zone_and_class_has_a_row_with_zeros_included(found, zones):
    table = geodet.count(found, zones)
    assert list(table) == [
        "zone_no",
        "name",
        "class",
        "count",
        "searched_share",
        "area_ha",
        "per_ha",
        "geometry",
    ]
    assert table.zone_no.tolist() == [1, 1, 2, 2, 3, 3]
    assert table["class"].tolist() == ["car", "pool"] * 3
    assert table["count"].fillna(-1).tolist() == [2, 0, 1, 0, -1, -1]
    assert table.searched_share[::2].tolist() == [0.4, 0.2, 0]
    assert table.per_ha[0] == pytest.approx(2 / (0.4 * TRUE_HECTARES), rel=1e-5)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "fgb", "shp", "csv"])
def test_any_format_goes_in_and_comes_out(suffix, ortho, zones, tmp_path, blobs):
    geodet.detect(ortho, found := tmp_path / f"found.{suffix}", model=blobs)
    geodet.count(found, zones, output := tmp_path / f"out.{suffix}", classes="Pool,CAR")
    saved = pandas.read_csv(output) if suffix == "csv" else geopandas.read_file(output)
    saved = saved.assign(key=saved["class"].str.lower()).sort_values(["zone_no", "key"])
    far = -1 if suffix == "gpkg" else 0  # only a GeoPackage knows that it was not searched
    assert saved["count"].fillna(-1).tolist() == [2, 0, 1, 0, far, far]
    assert saved["name"].iloc[-1] == ("'=far" if suffix == "csv" else "=far")


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "fgb", "shp", "csv"])
def test_nothing_found_still_lists_every_zone(suffix, zones, tmp_path, blobs):
    empty = write_raster(tmp_path / "a.tif", scene([]))
    geodet.detect(empty, found := tmp_path / f"found.{suffix}", model=blobs)
    table = geodet.count(found, zones, threshold=0.5)
    assert set(table.zone_no) == {1, 2, 3} and set(table["count"].dropna()) == {0}


@pytest.mark.parametrize("crs", [4326, 3857, "+proj=utm +zone=33 +units=us-ft"])
def test_hectares_are_true_in_any_crs(crs, found):
    table = geodet.count(found, layer([WEST]).to_crs(crs), classes="car")
    assert table["count"].tolist() == [2]
    assert table.area_ha[0] == pytest.approx(TRUE_HECTARES, rel=1e-4)


def test_holes_and_parts_of_a_zone_are_respected():
    holed = WEST - shapely.box(X + 2, Y - 10, X + 12, Y - 5)
    zone = layer([shapely.MultiPolygon([holed, FAR.reverse()])])
    table = geodet.count(cars((X + 4, Y - 7), (X + 4, Y - 2), (X + 905, Y - 2)), zone)
    assert table["count"].tolist() == [2]
    assert table.area_ha[0] == pytest.approx(1.95 * TRUE_HECTARES, rel=1e-4)


def test_a_shared_border_counts_once_and_an_overlap_in_both():
    table = geodet.count(cars((X + 20, Y - 9)), layer([WEST, EAST, WEST | EAST]))
    assert table["count"].tolist() == [1, 0, 1]


def test_the_zones_own_fields_survive(found, tmp_path):
    fields = {"Class": ["a", "b"], "zone_Class": [1, 2], "count": [7, 8], "fid": [1, 1]}
    zones = layer([shapely.Point(X, Y), WEST], **fields)
    geodet.count(found, zones, output := tmp_path / "out.gpkg")
    row = geopandas.read_file(output).iloc[0]
    kept = ["zone_no", "zone_zone_Class", "zone_Class", "zone_count", "count"]
    assert row[kept].tolist() == [2, "b", 2, 8, 2]


def test_a_threshold_keeps_objects_that_were_added_by_hand():
    fields = {"class": ["car", "car", "Car ", None], "confidence": [0.4, 0.5, None, None]}
    objects = layer([WEST.centroid] * 4, **fields)
    table = geodet.count(objects, layer([WEST]), threshold=0.5)
    assert dict(zip(table["class"].str.strip().str.lower(), table["count"], strict=True)) == {
        "": 1,
        "car": 2,
    }


def test_boxes_in_pixels_are_counted_in_zones_in_pixels_only(zones, tmp_path, blobs):
    image, found = write_image(tmp_path / "a.png"), tmp_path / "found.gpkg"
    geodet.detect(image, found, model=blobs, gsd_cm=10, classes="car")
    table = geodet.count(found, layer([shapely.box(0, -200, 200, 0)], crs=None))
    assert table["count"].tolist() == [2] and table.per_ha.isna().all()
    with pytest.raises(InputError, match="in pixels"):
        geodet.count(found, zones)


def test_bad_input_is_named(found, zones, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no field 'class'"):
        geodet.count(zones, zones)
    with pytest.raises(InputError, match="holds no polygons"):
        geodet.count(found, cars((X, Y)))
    with pytest.raises(InputError, match="outside their CRS"):
        geodet.count(found, layer([WEST], crs=4326))
    with pytest.raises(UsageError, match="car, pool"):
        geodet.count(found, zones, classes="boat")
    with pytest.raises(OutputError, match="also an input"):
        geodet.count(found, zones, zones, overwrite=True)
    (empty := tmp_path / "empty.csv").touch()
    with pytest.raises(InputError, match=r"Cannot read .*empty\.csv"):
        geodet.count(empty, zones)
    monkeypatch.setattr(counting, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="limit of 5 rows"):
        geodet.count(found, zones)


def test_the_command_says_what_lies_in_no_zone(found, tmp_path):
    layer([WEST]).to_crs(4326).to_file(zones := tmp_path / "zones.geojson")
    result = run_cli("count", found, "--zones", zones, "-o", tmp_path / "out.csv", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    summary = json.loads(result.stdout)
    assert (summary["counts"], summary["outside"]) == ({"car": 2, "pool": 0}, 1)


def test_a_zone_outside_the_area_of_interest_has_no_count(ortho, zones, tmp_path, blobs):
    frame = geodet.detect(ortho, path := tmp_path / "west.gpkg", model=blobs, aoi=WEST, crs=3857)
    for result in (frame, path):
        table = geodet.count(result, zones, classes="car")
        assert table["count"].fillna(-1).tolist() == [2, -1, -1]
        assert table.searched_share.tolist() == pytest.approx([0.4, 0, 0], abs=1e-4)
        assert table.per_ha.isna().tolist() == [False, True, True]
    done = run_cli("count", path, "--zones", zones, "-o", tmp_path / "out.csv")
    assert "3 zones, 2 not searched, 1 only partly searched" in done.stdout


def test_ground_with_no_imagery_was_not_searched(tmp_path, blobs):
    pixels = scene([(20, 30, 60, 50)], 1500, 1500)
    pixels[:, :, 200:] = pixels[:, 250:400, 50:190] = 0
    found = geodet.detect(write_raster(tmp_path / "a.tif", pixels, nodata=0), model=blobs)
    table = geodet.count(found, layer([WEST, EAST.buffer(-0.2)]), classes="car")
    assert table.searched_share.tolist() == pytest.approx([1 - 210 / 1000, 0], abs=0.01)
    assert table["count"].fillna(-1).tolist() == [1, -1]


def test_a_result_with_no_record_says_so(ortho, zones, tmp_path, blobs, caplog):
    geodet.detect(ortho, path := tmp_path / "found.geojson", model=blobs)
    assert geodet.count(path, zones).searched_share.isna().all()
    assert "found.geojson does not record the ground" in caplog.text


def test_a_threshold_below_the_results_own_is_refused(found, zones):
    with pytest.raises(UsageError, match=r"no car under confidence 0\.5"):
        geodet.count(found, zones, threshold=0.3)
