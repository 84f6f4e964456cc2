"""A result in CSV, after a spreadsheet has saved it."""

import re

import geopandas
import pandas
import pytest
import shapely

import geodet
from geodet.errors import InputError
from geodet.vector.tables import numbers
from tests.helpers import UTM

ZONES = geopandas.GeoDataFrame(
    geometry=[shapely.box(x, 6_649_950, x + 20, 6_650_000) for x in (500_000, 500_020)], crs=UTM
)


@pytest.fixture
def table(ortho, blobs):
    """Two cars west and one east. The first is below 0.7."""
    geodet.detect(ortho, path := ortho.with_name("found.csv"), model=blobs)
    return pandas.read_csv(path).sort_values("col_min").assign(confidence=[0.6, 0.875, 0.9])


def count(text, folder, encoding="utf-8"):
    (path := folder / "saved.csv").write_text(text, encoding, newline="")
    return geodet.count(path, ZONES, threshold=0.7, classes="car")["count"].tolist()


def csv(table, **options):
    return table.to_csv(index=False, **options)


SAVED = {
    "decimal commas": lambda t: csv(t, decimal=","),
    "semicolons": lambda t: "\ufeff" + csv(t, sep=";", decimal=",", lineterminator="\r\n"),
    "tabs": lambda t: csv(t, sep="\t"),
    "percent": lambda t: csv(t.assign(confidence=["60%", "87,5 %", "90%"])),
    "re-cased": lambda t: csv(t.rename(columns=lambda name: f" {name.upper()} ")),
    "empty rows and columns": lambda t: "\n" + csv(t).replace("\n", ",,\n") + ",,,\n\n",
}
UNCLEAR = {
    "row 2: confidence is '60', which is not from 0 to 1": lambda t: csv(
        t.assign(confidence=[60, 87, 90])
    ),
    "row 3: confidence is 'high'": lambda t: csv(t.assign(confidence=["", "high", ""])),
    "row 2: lon is '1.500.007.171'": lambda t: csv(t.assign(lon="1.500.007.171")),
    "row 2: lat is '599870'": lambda t: csv(t.assign(lat=599870)),
    "have been rounded": lambda t: csv(t.round(2)),
    "must be in quotes": lambda t: csv(t).replace(".", ","),
    "first line must be the header": lambda t: "Cars on Monday\n" + csv(t),
    "two columns named 'lon'": lambda t: csv(t.assign(LON=1)),
    "may mark decimals or thousands": lambda t: 'class,confidence,x,y\ncar,1,"1,004",7\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_the_count_is_the_same(form, table, tmp_path):
    assert count(SAVED[form](table), tmp_path) == [1, 1]


@pytest.mark.parametrize("message", UNCLEAR)
def test_what_is_unclear_is_named(message, table, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        count(UNCLEAR[message](table), tmp_path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(encoding, table, tmp_path):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        count(csv(table.assign(source="Straße.tif")), tmp_path, encoding)


def test_a_row_with_no_position_is_mentioned(table, tmp_path, caplog):
    table.loc[table.index[-1], ["lon", "lat"]] = None
    assert count(csv(table), tmp_path) == [1, 0]
    assert "no position, which are not counted: 1." in caplog.text


def test_an_accent_is_the_same_however_it_is_encoded(table, tmp_path):
    table["class"] = ["caf\u00e9", "cafe\u0301", "caf\u00e9"]
    (path := tmp_path / "a.csv").write_text(csv(table), "utf-8")
    assert geodet.count(path, ZONES)["count"].tolist() == [2, 1]


def test_thousands_are_read_where_their_mark_is_sure():
    column = pandas.Series(["1,090.5", "1.090,5", "1\xa0090,5", "1090,5", "1,001,090.5"])
    assert numbers(column, "a.csv").tolist() == [1090.5] * 4 + [1_001_090.5]


def test_a_layers_fields_may_be_re_cased_or_text(table, tmp_path):
    fields = {"CLASS": "car", "Confidence": ["60%", "0,875", "0.9"]}
    points = geopandas.points_from_xy(table.lon, table.lat, crs=4326)
    geopandas.GeoDataFrame(fields, geometry=points).to_file(path := tmp_path / "a.gpkg")
    assert geodet.count(path, ZONES, threshold=0.7)["count"].tolist() == [1, 1]
