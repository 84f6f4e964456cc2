"""Only what the user named is changed, and only once its replacement is whole."""

import errno
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pyogrio
import pytest
import shapely
from pyproj import CRS

import geodet
from geodet.errors import InputError, OutputError
from geodet.files import check_target, replacing
from geodet.models.exchange import export_onnx
from geodet.models.store import save_model
from geodet.vector.reading import read_layer
from geodet.vector.writing import Target
from tests.helpers import PIXELS, ROOT, TINY_MODEL, UTM, BlobRunner, write_image, write_raster

FORMATS = ["gpkg", "geojson", "fgb", "shp", "csv"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX names, pipes or limits")


def boxes(count=3, name="car"):
    x = 500_000 + np.arange(count)
    shapes = shapely.box(x, 6_650_000, x + 1, 6_650_001)
    return geopandas.GeoDataFrame({"class": [name] * count, "n": x}, geometry=shapes, crs=UTM)


def write(path, frame=None, layer=None, overwrite=False, companions=None):
    (target := Target.of(path, layer, overwrite)).check()
    target.write(boxes() if frame is None else frame, companions)
    return path


def contents(folder):
    """Every file and folder below, hidden ones too."""
    return {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def layers(path):
    return set(pyogrio.list_layers(path)[:, 0]) - {"layer_styles"}


@pytest.fixture
def no_hard_links(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", refuse)


@posix_only
@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "name",
    ["new!lots", "Job!/lots", "lots;2", "a;b/c", "a.zip/lots", "a.zip!lots", "zip:/lots", "a?b#c"],
)
def test_a_name_is_only_a_name(name, suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path(f"lots.{suffix}"), boxes(1))
    before = contents(tmp_path)
    (path := Path(f"{name}.{suffix}")).parent.mkdir(exist_ok=True)
    write(path, boxes(2))
    write(path, boxes(3), overwrite=True)
    assert before.items() <= contents(tmp_path).items()
    saved = pandas.read_csv(path.absolute()) if suffix == "csv" else read_layer(path)
    assert len(saved) == 3 and (suffix == "csv" or saved.crs is not None)


def world_file_image(folder, name="site.jpg", world="site.wld"):
    (folder / world).write_text("0.1\n0\n0\n-0.1\n500000\n6650000\n")
    return write_image(folder / name)


@pytest.mark.parametrize("state", ["prj", "no prj", "shared with a Shapefile", "not an input"])
def test_an_images_prj_is_never_replaced_or_made(state, ortho, tmp_path, blobs):
    if state == "shared with a Shapefile":
        write(tmp_path / "site.shp")
    image = world_file_image(tmp_path)
    if state != "no prj":
        (tmp_path / "site.prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"))
    before, source = contents(tmp_path), ortho if state == "not an input" else image
    options = {"model": blobs, "source_crs": UTM, "crs": "EPSG:3857", "overwrite": True}
    with pytest.raises(OutputError, match=r"site\.prj, which gives site\.jpg its CRS"):
        geodet.detect(source, tmp_path / "site.shp", **options)
    assert contents(tmp_path) == before and blobs.runner().chips == 0


def test_a_shapefile_may_share_the_stem_of_a_geotiff(tmp_path, blobs):
    source = write_raster(tmp_path / "a.tif", tfw="YES")
    for _ in range(2):
        geodet.detect(source, tmp_path / "a.shp", model=blobs, overwrite=True)
    assert len(read_layer(tmp_path / "a.shp")) == 3


@pytest.mark.parametrize("name", ["a.dbf", "a.prj", "a.DBF"])
def test_a_file_that_only_looks_like_a_part_is_kept(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(OutputError, match="not a part of it"):
        write(tmp_path / "a.shp", overwrite=True)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_shapefiles_remains_and_stale_indexes_go_with_overwrite(tmp_path):
    write(path := tmp_path / "a.shp").unlink()
    path.with_suffix(".qix").touch()
    with pytest.raises(OutputError, match="overwrite"):
        write(path)
    write(path, overwrite=True)
    assert {each.suffix for each in tmp_path.iterdir()} == {".shp", ".shx", ".dbf", ".prj", ".cpg"}


@pytest.mark.parametrize("name", ["site.wld", "site.jpg.aux.xml"])
def test_no_output_replaces_an_inputs_sidecar(name, tmp_path):
    image = world_file_image(tmp_path)
    (tmp_path / name).touch()
    with pytest.raises(OutputError, match="belongs to the input"):
        check_target(tmp_path / name, True, [image])


@pytest.mark.parametrize("failure", [PermissionError(13, "In use"), KeyboardInterrupt()])
@pytest.mark.parametrize("suffix", [".shp", ".dbf", ".shx"])
@pytest.mark.parametrize("step", ["old part leaves", "new part arrives"])
def test_a_failed_shapefile_swap_is_undone(
    step, suffix, failure, tmp_path, monkeypatch, no_hard_links
):
    path = write(tmp_path / "a.shp")
    before, replace = contents(tmp_path), Path.replace

    def failing(source, target):
        leaving, arriving = source.parent == tmp_path, "draft" in source.parent.name
        if source.suffix == suffix and (leaving if step == "old part leaves" else arriving):
            raise failure
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(OutputError if isinstance(failure, OSError) else KeyboardInterrupt):
        write(path, boxes(5), overwrite=True)
    assert contents(tmp_path) == before


def test_old_parts_that_cannot_be_put_back_are_kept_and_named(tmp_path, monkeypatch):
    path = write(tmp_path / "a.shp")
    before, replace = set(contents(tmp_path).values()), Path.replace

    def failing(source, target):
        if source != path:
            raise OSError(errno.EIO, "Input/output error")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(OutputError, match=r"parts are in .*\.geodet-previous"):
        write(path, boxes(5), overwrite=True)
    assert before <= set(contents(tmp_path).values())


def test_a_layer_that_is_only_named_like_a_companion_stays(ortho, tmp_path, blobs):
    path, names = tmp_path / "s.gpkg", {"a_footprints", "a_sightings", "a_unlocated", "a"}
    for name in [*sorted(names, reverse=True), "a"]:
        geodet.detect(ortho, path, layer=name, model=blobs, overwrite=name == "a")
    assert layers(path) == names
    with pytest.raises(InputError, match="several layers"):
        read_layer(path)
    with pytest.raises(OutputError, match="'a_footprints' of its own"):
        write(path, layer="a", overwrite=True, companions={"footprints": boxes()})
    assert layers(path) == names


def test_companions_go_with_their_layer(tmp_path):
    companions = {"footprints": boxes(1), "unlocated": pandas.DataFrame({"n": [1]})}
    path = write(tmp_path / "a.gpkg", companions=companions)
    assert layers(path) == {"a", "a_footprints", "a_unlocated"} and len(read_layer(path)) == 3
    assert layers(write(path, overwrite=True)) == {"a"}


def test_the_first_releases_unmarked_companions_go_too(tmp_path):
    box = ["class", "confidence", "source", *PIXELS]
    footprint = "source taken boxes links heading heading_fix shift_m height_m height_fix_m"
    fields = {
        "a": [*box, "width_m", "height_m", "sightings", "misses", "error_m", "object_id"],
        "a_footprints": footprint.split(),
        "a_sightings": [*box, "width_m", "height_m", "object_id"],
        "a_unlocated": box,
    }
    path = tmp_path / "a.gpkg"
    for name, columns in fields.items():
        frame = boxes()[["geometry"]].assign(**dict.fromkeys(columns, 1))
        table = frame[box] if name == "a_unlocated" else frame
        pyogrio.write_dataframe(table, path, name, layer_metadata={"geodet_version": "0.1.0"})
    assert "misses" in read_layer(path)
    write(path, overwrite=True, companions={"footprints": boxes(1)})
    assert layers(path) == {"a", "a_footprints"}


@pytest.mark.parametrize("start", ["absent", "empty", "no hard links", "stale log"])
def test_runs_that_create_one_geopackage_at_once_keep_every_layer(start, tmp_path, request):
    path, names = tmp_path / "a.gpkg", {f"run{n}" for n in range(6)}
    if start == "empty":
        path.touch()
    elif start == "no hard links":
        request.getfixturevalue("no_hard_links")
    elif start == "stale log":
        with closing(sqlite3.connect(write(path), isolation_level=None)) as holder:
            holder.executescript("PRAGMA journal_mode = WAL; CREATE TABLE stale (n)")
            log = Path(f"{path}-wal").read_bytes()
        path.unlink()
        Path(f"{path}-wal").write_bytes(log)
    together = threading.Barrier(len(names))

    def run(name):
        together.wait()
        Target.of(path, name).write(boxes(), classes=["car"])

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(run, names))
    assert layers(path) == names and list(tmp_path.iterdir()) == [path]
    for name in names:
        assert len(pyogrio.read_dataframe(path, name, bbox=tuple(boxes().total_bounds))) == 3


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("name", [*(f"a.{suffix}" for suffix in FORMATS), "a.dbf", "a.png"])
def test_a_file_that_appears_during_the_search_is_kept(
    name, links, ortho, tmp_path, blobs, monkeypatch, request
):
    if not links:
        request.getfixturevalue("no_hard_links")
    path, search = tmp_path / name, BlobRunner.__call__
    monkeypatch.setattr(BlobRunner, "__call__", lambda *a: (path.write_text("mine"), search(*a))[1])
    outputs = {"a.png": {"preview": path}, "a.dbf": {"output": tmp_path / "a.shp"}}
    with pytest.raises(OutputError, match=name):
        geodet.detect(ortho, model=blobs, **outputs.get(name, {"output": path}))
    assert path.read_text() == "mine" and set(tmp_path.iterdir()) == {ortho, path}


def test_a_layer_that_appears_during_the_search_is_kept(tmp_path):
    (target := Target.of(path := tmp_path / "a.gpkg")).check()
    write(path, boxes(1))
    with pytest.raises(OutputError, match="overwrite"):
        target.write(boxes(2))
    assert len(read_layer(path)) == 1


def test_a_model_does_not_replace_a_file_that_has_appeared(tmp_path, monkeypatch):
    model = geodet.load_model(TINY_MODEL)
    monkeypatch.setattr("geodet.models.exchange.check_target", lambda *_: None)
    for save, path in ((save_model, tmp_path / "a.geodet"), (export_onnx, tmp_path / "a.onnx")):
        path.write_text("mine")
        with pytest.raises(OutputError, match="overwrite"):
            save(model, path)
        assert path.read_text() == "mine"


# Writes under ever larger limits on a file's size. Each try leaves the old result or the new one.
UNDER_LIMITS = """
import resource, signal, sys
from tests.vector.test_safety import *
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for suffix in FORMATS:
    (folder := Path(sys.argv[1], suffix)).mkdir()
    path, new = folder / f"a.{suffix}", boxes(40, "long name " * 20)
    whole = contents(write(path, new).parent)
    sizes = [len(content) for content in whole.values()]
    limits = {size - short for size in sizes for short in (0, 1, 2, 9, 100) if size >= short}
    refused = 0
    for limit in sorted({*limits, *range(0, max(sizes), max(sizes) // 12)}):
        for each in whole:
            each.unlink()
        old = contents(write(path, boxes(1)).parent)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
        try:
            write(path, new, overwrite=True)
            expected = whole
        except OutputError:
            expected, refused = old, refused + 1
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        if suffix == "gpkg":  # whose bytes hold the time
            assert len(read_layer(path)) == (40 if expected is whole else 1), limit
        else:
            found = contents(folder)
            assert found.keys() == expected.keys(), (suffix, limit)
            for part in found:  # a .dbf may do without its last byte, an end mark
                assert expected[part] in (found[part], found[part] + b"\\x1a"), (part, limit)
    assert refused > 10
"""


@posix_only
def test_no_limit_on_file_size_leaves_a_truncated_result(tmp_path):
    command = [sys.executable, "-c", UNDER_LIMITS, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False, cwd=ROOT)
    assert result.returncode == 0, result.stderr


def test_a_draft_is_not_made_in_an_owner_only_folder(tmp_path, monkeypatch):
    """Windows gives a folder made with mode 0o700 an ACL that files keep when they are moved."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), mkdir(path, mode)))
    with replacing(tmp_path / "a.html", overwrite=False) as draft:
        draft.touch()
    assert modes == [0o777]


@posix_only
@pytest.mark.parametrize("name", [*(f"a.{suffix}" for suffix in FORMATS), "a.dbf"])
def test_a_pipe_is_refused_without_waiting(name, tmp_path):
    os.mkfifo(path := tmp_path / name)
    with pytest.raises(InputError, match="is a pipe"):
        read_layer(path)
    with pytest.raises(OutputError, match=name):
        write(path.with_suffix(".shp") if name == "a.dbf" else path, overwrite=True)
    assert path.is_fifo()


def test_a_folder_that_cannot_be_entered_is_named(tmp_path, monkeypatch):
    stat, folder = os.stat, tmp_path / "private"
    folder.mkdir()

    def guarded(path, **options):
        if folder in Path(path).parents:
            raise PermissionError(errno.EACCES, "Permission denied")
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", guarded)
    with pytest.raises(InputError, match=r"a\.gpkg.*: Permission denied"):
        geodet.count(folder / "a.gpkg", boxes(), tmp_path / "out.gpkg")
    with pytest.raises(OutputError, match=r"a\.gpkg.*: Permission denied"):
        write(folder / "a.gpkg")


@pytest.mark.parametrize(("name", "start"), [("Straße", b"\xef\xbb\xbfclass"), ("car", b"class")])
def test_a_csv_has_a_byte_order_mark_where_excel_needs_one(name, start, tmp_path):
    path = write(tmp_path / "a.csv", boxes(1, name))
    assert path.read_bytes().startswith(start) and pandas.read_csv(path)["class"][0] == name
