"""Coordinates are right or refused: on a local site grid, and across the antimeridian."""

import shutil

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from pyproj import Transformer
from rasterio.transform import Affine

import geodet
from geodet.errors import OutputError
from geodet.vector.writing import Target
from tests.helpers import write_raster
from tests.photos.car_park import CARS, car_park
from tests.photos.simulator import fly, lawnmower

FORMATS = ["gpkg", "geojson", "fgb", "shp", "csv"]
LOCAL = 'LOCAL_CS["Site grid",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
FIJI = "EPSG:32760"
LAT = -16.8
X, Y = Transformer.from_crs(4326, FIJI, always_xy=True).transform(180, LAT)
ZONE = geopandas.GeoSeries([shapely.box(X - 5, Y - 40, X + 15, Y + 10)], crs=FIJI)
DEGREES_A_METRE = np.array([1 / 106_600, 1 / 110_670])


@pytest.fixture
def site(tmp_path):
    grid = Affine(0.1, 0, 1000, 0, -0.1, 2000)
    return write_raster(tmp_path / "site.tif", crs=LOCAL, transform=grid)


def test_a_local_crs_is_refused_as_geojson_before_the_search(site, tmp_path, blobs):
    path, message = tmp_path / "a.geojson", r"Site grid.* \.gpkg, \.fgb, \.shp, \.csv"
    with pytest.raises(OutputError, match=message):
        geodet.detect(site, path, model=blobs)
    assert blobs.runner().chips == 0
    found = geodet.detect(site, model=blobs)
    with pytest.raises(OutputError, match=message):
        geodet.count(found, found, path)
    assert not path.exists()


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "shp", "csv"])
def test_the_other_formats_keep_a_local_crs_and_can_be_counted(suffix, site, tmp_path, blobs):
    geodet.detect(site, found := tmp_path / f"a.{suffix}", model=blobs)
    shapes = [shapely.box(1000, 1950, 1020, 2000)]
    zones = geopandas.GeoDataFrame({"x": ["mine"]}, geometry=shapes, crs=LOCAL)
    geodet.count(found, zones, output := tmp_path / "counts.csv", classes="car")
    row = pandas.read_csv(output).loc[0, ["count", "area_ha", "x", "y", "zone_x"]]
    assert row.tolist() == [2, 0.1, 1010, 1975, "mine"]


@pytest.mark.parametrize("suffix", ["geojson", "csv"])
def test_metres_labelled_as_degrees_are_refused(suffix, tmp_path):
    frame = geopandas.GeoDataFrame(geometry=[shapely.box(5e5, 6e6, 5e5 + 4, 6e6 + 2)], crs=4326)
    with pytest.raises(OutputError, match="outside their CRS"):
        Target.of(tmp_path / f"a.{suffix}").write(frame)


@pytest.fixture(params=["UTM", "past 180", "before -180", "Mercator"])
def astride(request, tmp_path):
    """Three cars: 12 m west of the antimeridian, on it, and 10 m east of it."""
    if request.param == "UTM":
        crs, x, y, (across, down) = FIJI, X, Y, (0.1, 0.1)
    elif request.param == "Mercator":
        x, y = Transformer.from_crs(4326, 3857, always_xy=True).transform(180, LAT)
        crs, (across, down) = "EPSG:3857", (0.1045, 0.1045)
    else:
        x = 180 if request.param == "past 180" else -180
        crs, y, (across, down) = "EPSG:4326", LAT, 0.1 * DEGREES_A_METRE
    grid = Affine(across, 0, x - 160 * across, 0, -down, y)
    return write_raster(tmp_path / "a.tif", crs=crs, transform=grid)


@pytest.fixture(params=["UTM", "jumping", "jumping Mercator", "past 180", "before -180", "cut"])
def zone(request, tmp_path):
    """20 by 50 m around the two eastern cars, in each of the ways that it may be stored."""
    shapes = ZONE
    path = tmp_path / "zone.gpkg"
    if request.param != "UTM":
        shapes = shapes.to_crs(3857 if "Mercator" in request.param else 4326)
    if request.param in ("past 180", "before -180"):
        shapes = shapes.transform(lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
        shapes = shapes.translate(0 if request.param == "past 180" else -360)
    if request.param == "cut":
        shapes.to_file(path := tmp_path / "zone.geojson", RFC7946="YES")
    else:
        shapes.to_file(path)
    return path


def test_an_aoi_across_the_antimeridian(astride, zone, blobs):
    assert sorted(geodet.detect(astride, model=blobs, aoi=zone).col_min.round()) == [150, 240]


def test_a_zone_across_the_antimeridian(astride, zone, tmp_path, blobs):
    geodet.detect(astride, found := tmp_path / "found.gpkg", model=blobs)
    geodet.count(found, zone, output := tmp_path / "counts.csv", classes="car")
    row = pandas.read_csv(output).iloc[0]
    assert row["count"] == 2 and row.area_ha == pytest.approx(0.1, rel=0.005)
    assert row.searched_share == pytest.approx(19 * 20 / 1000, abs=0.02)
    assert row.lon == pytest.approx(-180 + 5 * DEGREES_A_METRE[0], abs=5e-6)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_result_across_the_antimeridian(suffix, astride, tmp_path, blobs):
    geodet.detect(astride, path := tmp_path / f"found.{suffix}", model=blobs)
    if suffix in ("csv", "geojson"):
        saved = pandas.read_csv(path) if suffix == "csv" else geopandas.read_file(path)
        lon = saved.lon if suffix == "csv" else saved.get_coordinates().x
        assert lon.abs().between(179.999, 180).all()
    strips = [shapely.box(X + dx - 3, Y - 30, X + dx + 3, Y) for dx in (-12, 0, 10)]
    for crs in (FIJI, 4326):
        zones = geopandas.GeoDataFrame(geometry=strips, crs=FIJI).to_crs(crs)
        assert geodet.count(path, zones, classes="car")["count"].tolist() == [1, 1, 1]


def test_a_zone_round_the_whole_world_is_not_taken_to_cross(ortho, tmp_path, blobs):
    world = geopandas.GeoDataFrame(geometry=[shapely.box(-180, 50, 180, 70)], crs=4326)
    found = geodet.detect(ortho, model=blobs)
    assert geodet.count(found, world, classes="car")["count"].tolist() == [3]


@pytest.mark.parametrize("crs", [4326, 3857])
def test_overlapping_rasters_count_once_in_a_crs_with_a_seam(crs, astride, tmp_path, blobs):
    twin = shutil.copy(astride, tmp_path / "twin.tif")
    found = geodet.detect([astride, twin], model=blobs, crs=crs)
    assert len(found) == 3
    table = geodet.count(found, ZONE, classes="car")
    assert table["count"].tolist() == [2]
    assert table.searched_share[0] == pytest.approx(0.38, abs=0.02)


@pytest.mark.parametrize("crs", [None, 4326])
def test_a_flight_across_the_antimeridian(crs, tmp_path, blobs):
    ground = car_park(lon_lat=(180, LAT))
    fly(folder := tmp_path / "card", ground, lawnmower(2, 4, side_m=30, forward_m=20))
    north = geopandas.GeoSeries([shapely.box(-40, 15, 40, 40)], crs=ground.crs).to_crs(4326)
    found = geodet.detect(folder, model=blobs, aoi=north.iloc[0], crs=crs)
    assert len(found) == (CARS[:, 1] == 27).sum()
    assert geodet.count(found, north, classes="car")["count"].tolist() == [len(found)]
