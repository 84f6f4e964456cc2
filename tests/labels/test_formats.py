import geopandas
import numpy as np
import pytest
import shapely
from PIL import Image

from geodet.errors import InputError
from geodet.labels.loading import load_dataset
from geodet.labels.splitting import with_splits
from tests.helpers import BOXES, GRID, UTM, on_ground, scene, write_image, write_raster
from tests.labels.exports import BOX, ROW, coco, put, yolo


def layer(path, shapes, crs=UTM, **fields):
    geopandas.GeoDataFrame(fields, geometry=shapes, crs=UTM).to_crs(crs).to_file(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        ROW,
        f"\ufeff{ROW}\r\n\r\n",
        ROW.replace(" ", "\t"),
        f"{ROW} 0.93",
        "0 0.1 0.2 0.3 0.2 0.3 0.4 0.2 0.3 0.1 0.4",
    ],
)
def test_yolo_rows_as_tools_save_them(tmp_path, text):
    (found,) = load_dataset(yolo(tmp_path, text)).scenes
    np.testing.assert_allclose(found.boxes.bounds, [BOX], atol=1e-4)


@pytest.mark.parametrize("names", ["[oak, 'no']", "{0: oak, 1: no}"])
def test_roboflow_layout(tmp_path, names):
    yolo(yolo(tmp_path), ROW.replace("0 ", "1 ", 1), "valid")
    put(tmp_path / "data.yaml", f"train: ../train/images\nval: ../valid/images\nnames: {names}")
    dataset = load_dataset(tmp_path)
    named = {(s.split, s.labels[0].name) for s in dataset.scenes}
    assert named == {("train", "oak"), ("valid", "no")}


def test_images_with_empty_or_missing_label_files_are_negatives(tmp_path):
    yolo(yolo(tmp_path), "", name="b")
    write_image(tmp_path / "train/images/c.png")
    assert [len(each.labels) for each in load_dataset(tmp_path).scenes] == [1, 0, 0]


def test_a_box_slightly_past_the_edge_is_clipped(tmp_path):
    (found,) = load_dataset(yolo(tmp_path, "0 0.9 0.5 0.22 0.2")).scenes
    np.testing.assert_allclose(found.boxes.bounds, [(237, 80, 300, 120)])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 0,2 0,3 0,2 0,2", "decimal points"),
        ("0 60 60 60 40", "not a fraction"),
        ("0 0.2 0.3", "at least 4"),
        ("5 0.2 0.3 0.2 0.2", "not a class"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, row, cause):
    put(yolo(tmp_path, f"{ROW}\n{row}") / "classes.txt", "oak")
    with pytest.raises(InputError, match=rf"a\.txt:2: .*{cause}"):
        load_dataset(tmp_path)


def test_labels_of_a_turned_photo_land_on_its_stored_pixels(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # shown turned clockwise, as 200 x 300
    Image.new("RGB", (300, 200)).save(tmp_path / "a.jpg", exif=exif)
    put(tmp_path / "a.txt", "0 0.7 0.2 0.2 0.2")
    np.testing.assert_allclose(load_dataset(tmp_path).scenes[0].boxes.bounds, [BOX])


def test_coco_classes_go_by_name_and_unused_ones_are_dropped(tmp_path):
    coco(tmp_path / "train", {0: "things", 4: "oak", 9: "ash"}, [{"category_id": 4}])
    notes = [{"category_id": 9}, {"category_id": 9, "iscrowd": 1}]
    coco(tmp_path / "valid", {4: "ash", 9: "Oak "}, notes, "b.png")
    dataset = load_dataset(tmp_path)
    assert dataset.classes == ["oak"]
    assert [(len(s.labels), len(s.objects)) for s in dataset.scenes] == [(1, 1), (2, 1)]
    np.testing.assert_allclose(dataset.scenes[0].boxes.bounds, [BOX])


@pytest.mark.parametrize(("written", "read"), [((31, 41), (30, 40)), ((0, 40), (0, 40))])
def test_voc_counts_from_one_unless_it_shows_a_zero(tmp_path, written, read):
    write_image(tmp_path / "JPEGImages/a.png")
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>90</xmax><ymax>80</ymax>".format(*written)
    item = f"<object><name>oak</name><bndbox>{edges}</bndbox></object>"
    put(tmp_path / "Annotations/a.xml", f"<annotation>{item}</annotation>")
    np.testing.assert_allclose(load_dataset(tmp_path).scenes[0].boxes.bounds, [(*read, 90, 80)])


def test_gis_labels_are_reprojected_mended_and_counted(tmp_path, ortho):
    first, second, third = map(on_ground, BOXES)
    flat = shapely.LineString([GRID * (100, 10), GRID * (100, 50)])
    shapes = [first, shapely.MultiPolygon([second, third]), None, on_ground((900, 0, 950, 9)), flat]
    path = layer(tmp_path / "t.gpkg", shapes, "EPSG:4326", species=["Oak", *["oak "] * 4])
    dataset = load_dataset(ortho, path, aoi=layer(tmp_path / "p.gpkg", [first.buffer(99)]))
    assert (dataset.classes, len(dataset.problems)) == (["Oak"], 3)
    np.testing.assert_allclose(dataset.scenes[0].boxes.bounds, BOXES, atol=0.01)


def test_a_label_with_no_place_in_the_rasters_crs_is_dropped_and_counted(tmp_path, ortho):
    near = geopandas.GeoSeries([on_ground(BOX)], crs=UTM).to_crs(4326)[0]
    geopandas.GeoSeries([near, shapely.box(0, 95, 1, 96)], crs=4326).to_file(tmp_path / "t.gpkg")
    dataset = load_dataset(ortho, tmp_path / "t.gpkg")
    assert (len(dataset.scenes[0].labels), len(dataset.problems)) == (1, 1)


def test_a_blank_class_name_is_refused(tmp_path):
    with pytest.raises(InputError, match="annotation 1: its class has a blank name"):
        load_dataset(coco(tmp_path, {1: None}, [{"category_id": 1}]))


def test_gis_labels_far_away_give_both_extents(tmp_path, ortho):
    path = layer(tmp_path / "t.gpkg", [on_ground((1e6, 0, 1e6 + 40, 20))])
    with pytest.raises(InputError, match=r"t\.gpkg covers longitude 16.*covers longitude 15"):
        load_dataset(ortho, path)


def test_one_labelled_plot_is_all_that_is_used_and_is_split_by_place(tmp_path):
    boxes = [(x, y, x + 20, y + 20) for x in range(100, 500, 40) for y in range(100, 300, 40)]
    raster = write_raster(tmp_path / "a.tif", scene(boxes, 2000, 1500))
    path = layer(tmp_path / "trees.gpkg", [on_ground(box) for box in boxes])
    train, valid = with_splits(load_dataset(raster, path)).scenes
    assert (len(train.objects), len(valid.objects)) == (40, 10)
    assert train.region.intersection(valid.region).area == 0
    assert (train.region | valid.region).bounds == pytest.approx((100, 100, 480, 280))


def test_augmented_copies_of_one_image_share_a_split(tmp_path):
    for place in range(10):
        for copy in "ab":
            yolo(tmp_path, name=f"tile{place}.rf.{copy}")
    splits = [each.split for each in with_splits(load_dataset(tmp_path)).scenes]
    assert splits[::2] == splits[1::2]
    assert splits.count("valid") == 4


def test_a_recipe_mixes_sources_that_label_different_classes(tmp_path):
    put(yolo(yolo(tmp_path / "one"), name="left_out") / "classes.txt", "van")
    coco(tmp_path / "two", {1: "oak", 2: "shed"}, [{"category_id": 1}, {"category_id": 2}])
    recipe = """
        [[source]]
        path = "one"
        classes = { van = "car" }
        exclude = "left_*"
        [[source]]
        path = "two"
        classes = ["oak"]
        split = "val"
    """
    one, two = load_dataset(put(tmp_path / "mix.toml", recipe)).scenes
    assert (one.labelled, one.split, one.objects[0].name) == ({"car"}, "train", "car")
    assert (two.labelled, two.split, len(two.objects)) == ({"oak"}, "valid", 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[source]\n", "not valid TOML"),
        ("[[source]]\npath = 'a'\ngsd = 3", "unknown key 'gsd'"),
        ("[[source]]\npath = 'a'\nweight = -1", "weight cannot be -1"),
        ("[[source]]\npath = '$GEODET_UNSET/a'", "not set"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(put(tmp_path / "bad.toml", text))
