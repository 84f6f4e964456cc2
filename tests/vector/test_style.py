import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import geodet
from geodet.models.card import ClassInfo
from tests.helpers import blob_model


def styles(path):
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT f_table_name, styleName, styleQML FROM layer_styles WHERE useAsDefault"
        return database.execute(query).fetchall()


def legend(qml):
    return [entry.get("label") for entry in ElementTree.fromstring(qml).iter("category")]


def test_the_legend_names_each_class_as_it_is_written(ortho, tmp_path):
    names = ['<b>"car" & van\'s', "bazén\n2"]
    model = blob_model(classes=[ClassInfo(name) for name in names])
    geodet.detect(ortho, path := tmp_path / "out.gpkg", model=model)
    ((layer, _, qml),) = styles(path)
    assert (layer, legend(qml)) == ("out", names)


def test_our_style_follows_the_result_and_the_users_own_stays(ortho, tmp_path, blobs):
    geodet.detect(ortho, path := tmp_path / "out.gpkg", model=blobs)
    geodet.detect(ortho, path, model=blobs, classes="pool", overwrite=True)
    ((_, _, qml),) = styles(path)
    assert legend(qml) == ["pool"]

    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE layer_styles SET styleName = 'mine'")
    geodet.detect(ortho, path, model=blobs, overwrite=True)
    assert styles(path) == [("out", "mine", qml)]
