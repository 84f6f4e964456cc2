"""Zones and areas of interest as people save them. The ortho has two cars west and one east."""

import zipfile

import geopandas
import pandas
import pytest
import shapely

import geodet
from geodet.errors import InputError
from tests.helpers import UTM

X, Y = 500_000, 6_650_000
WEST, EAST = (shapely.box(X + dx, Y - 50, X + dx + 20, Y) for dx in (0, 20))
CORNERS = WEST.exterior.coords[:4]


def layer(*shapes, crs=UTM):
    names = [f"zone {n}" for n in range(len(shapes))]
    return geopandas.GeoDataFrame({"name": names}, geometry=list(shapes), crs=crs)


def write_wkt(path, shapes, column="WKT", **options):
    table = pandas.DataFrame({"name": shapes["name"], column: shapes.geometry.to_wkt()})
    table.to_csv(path, index=False, **options)
    return path


@pytest.fixture
def cars_in(ortho, blobs):
    """The counts in a file's zones, which must be what it gives as an area of interest."""
    found = geodet.detect(ortho, model=blobs)

    def count(path):
        counts = geodet.count(found, path, classes="car")["count"].tolist()
        assert len(geodet.detect(ortho, model=blobs, aoi=path)) == sum(counts)
        return counts

    return count


@pytest.mark.parametrize("crs", [UTM, 4326])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.csv", {}),
        ("a.CSV", {"sep": ";", "encoding": "utf-8-sig", "column": "wkt"}),
        ("a.csv", {"sep": "\t", "column": "wkt_geom"}),
        ("a.tsv", {"sep": "\t", "column": "geometry"}),
    ],
)
def test_wkt_with_no_crs_is_in_the_results_or_in_degrees(name, options, crs, cars_in, tmp_path):
    assert cars_in(write_wkt(tmp_path / name, layer(WEST).to_crs(crs), **options)) == [2]


@pytest.mark.parametrize("result_crs", [UTM, "EPSG:4326"])
def test_shapes_in_some_other_crs_that_is_not_given_are_refused(result_crs, ortho, tmp_path, blobs):
    path = write_wkt(tmp_path / "a.csv", layer(WEST).to_crs(3857))
    with pytest.raises(InputError, match=r"a\.csv has no CRS"):
        geodet.count(geodet.detect(ortho, model=blobs, crs=result_crs), path)
    with pytest.raises(InputError, match="no CRS"):
        geodet.detect(ortho, model=blobs, aoi=path)


def test_broken_wkt_is_named(cars_in, tmp_path):
    path = write_wkt(tmp_path / "a.csv", layer(WEST, EAST))
    path.write_text(path.read_text() + 'cut,"POLYGON ((1 2, 3"\n')
    with pytest.raises(InputError, match="row 4 is not WKT"):
        cars_in(path)


@pytest.mark.parametrize(
    "outline",
    [
        shapely.LineString(WEST.exterior),
        shapely.force_3d(shapely.LineString(WEST.exterior), 35),
        shapely.LineString([*CORNERS, (CORNERS[0][0] - 0.2, CORNERS[0][1])]),
        shapely.MultiLineString([CORNERS[:3], [CORNERS[0], CORNERS[3], CORNERS[2]]]),
        shapely.GeometryCollection([WEST.centroid, shapely.MultiPolygon([WEST])]),
    ],
    ids=["closed", "with heights", "not snapped", "in pieces", "in a collection"],
)
def test_an_outline_is_a_zone(outline, cars_in, tmp_path):
    layer(outline, EAST).to_file(path := tmp_path / "a.gpkg")
    assert cars_in(path) == [2, 1]


def test_a_ring_inside_an_outline_is_a_hole(cars_in, tmp_path):
    layer((WEST - shapely.Point(X + 4, Y - 4).buffer(2)).boundary).to_file(tmp_path / "a.gpkg")
    assert cars_in(tmp_path / "a.gpkg") == [1]


def test_a_dxf_polyline_is_a_zone(cars_in, tmp_path):
    points = "".join(f"10\n{x}\n20\n{y}\n" for x, y in CORNERS)
    polyline = f"0\nLWPOLYLINE\n8\nLOT\n90\n4\n70\n1\n{points}"
    (path := tmp_path / "a.dxf").write_text(
        f"0\nSECTION\n2\nENTITIES\n{polyline}0\nENDSEC\n0\nEOF\n"
    )
    assert cars_in(path) == [2]


def test_what_is_no_area_is_named(cars_in, tmp_path, caplog):
    layer(WEST.centroid, WEST, shapely.LineString(CORNERS), None).to_file(tmp_path / "a.gpkg")
    assert cars_in(tmp_path / "a.gpkg") == [2]
    assert "a.gpkg: left out feature 1, 3, 4." in caplog.text


@pytest.mark.parametrize("name", ["zones.zip", "Job!/a;b.ZIP", "x.zip/zones.shp.zip"])
@pytest.mark.parametrize("inside", ["", "Plots 2024/final!/"])
def test_a_zip_may_hold_its_shapefile_at_any_depth(name, inside, cars_in, tmp_path):
    layer(WEST).to_crs(3857).to_file(tmp_path / "west.shp")
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for part in tmp_path.glob("west.*"):
            archive.write(part, inside + part.name)
            archive.writestr(f"__MACOSX/{inside}._{part.name}", "resource fork")
        archive.writestr("notes.csv", "surveyor,date\nme,today\n")
    assert cars_in(path) == [2]


def test_one_of_a_zips_layers_is_named(cars_in, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for name, shape in {"west": WEST, "east": EAST}.items():
            archive.writestr(f"{name}/{name}.geojson", layer(shape).to_json(to_wgs84=True))
    with pytest.raises(InputError, match=r"several layers \(east, west\)"):
        cars_in(path)
    with pytest.raises(InputError, match="no layer 'north'"):
        cars_in(f"{path}:north")
    assert cars_in(f"{path}:east") == [1]
