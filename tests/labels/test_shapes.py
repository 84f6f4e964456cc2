"""One shape, as each tool writes it."""

import base64

import cv2
import numpy as np
import pytest
import shapely
from pycocotools import mask as coco_masks

from geodet.errors import InputError
from geodet.labels.loading import load_dataset
from geodet.labels.shapes import around_pixels, around_runs
from tests.helpers import write_image
from tests.labels.exports import (
    BNDBOX,
    BOX,
    DEGREES,
    ROW,
    TURNED,
    UNTURNED,
    assert_bounds,
    assert_corners,
    coco,
    only_scene,
    problems,
    put,
    tags,
    voc,
    yolo,
)

FLAT = np.ravel(TURNED).tolist()
PIXELS = " ".join(map(str, FLAT))
OBB = "0 " + " ".join(map(str, (np.array(TURNED) / (300, 200)).ravel()))
NUMBERED = tags(**{f"{'xy'[i % 2]}{i // 2 + 1}": value for i, value in enumerate(FLAT)})
PLACES = ("left_top", "right_top", "right_bottom", "left_bottom")
MASK = shapely.contains_xy(shapely.Polygon(TURNED), *(np.mgrid[:200, :300][::-1] + 0.5))
WKT = shapely.Polygon(TURNED).wkt
HEADER = "image_path,xmin,ymin,xmax,ymax,label"


@pytest.fixture
def root(tmp_path):
    write_image(tmp_path / "images/a.png")
    return tmp_path


def runs(values):
    values = np.ravel(values).astype(int)
    return np.diff([0, *np.flatnonzero(np.diff(values, prepend=0)), len(values)]).tolist()


def cvat(root, shapes, more=""):
    image = f'<image id="0" name="a.png" width="300" height="200" {more}>{shapes}</image>'
    return put(root / "annotations.xml", tags(annotations=image)).parent


def labelme(root, *shapes):
    shapes = [
        {"label": "car", "shape_type": kind, "points": xy, **more} for kind, xy, more in shapes
    ]
    return put(root / "a.json", {"imagePath": "..\\images\\a.png", "shapes": shapes}).parent


@pytest.mark.parametrize("more", ["", " 0.91", " 12", " 0.91 12"])
def test_yolo_obb_with_a_confidence_or_track_id(tmp_path, more):
    assert_corners(only_scene(yolo(tmp_path, OBB + more)))


@pytest.mark.parametrize("more", ["0.91 1", "0.91 7", "0.2 0.3 2", "0.2 0.3 2 0.25 0.35 1 0 0 0"])
def test_what_follows_a_yolo_box_is_no_polygon(tmp_path, more):
    assert_bounds(only_scene(yolo(tmp_path, f"{ROW} {more}")))


@pytest.mark.parametrize("keypoints", ["0.7 0.6 0.72 0.62", "0.7 0.6 0.9 0.72 0.62 0.8"])
def test_keypoints_without_flags_must_be_declared(tmp_path, keypoints):
    yolo(tmp_path, f"0 0.7 0.6 0.2 0.2 {keypoints}")
    with pytest.raises(InputError, match="kpt_shape"):
        load_dataset(tmp_path)
    put(tmp_path / "data.yaml", "names: [car]\nkpt_shape: [2, 2]")
    assert_bounds(only_scene(tmp_path), (180, 100, 240, 140))


@pytest.mark.parametrize("sixth", ["37", "1.2", "-0.4", "0"])
def test_an_angle_after_a_yolo_box_is_refused(tmp_path, sixth):
    with pytest.raises(InputError, match=r"a\.txt:2: .*angle or a track id.*YOLO OBB"):
        load_dataset(yolo(tmp_path, f"{ROW} 0.5\n{ROW} {sixth}"))


def test_a_yolo_polygon_may_end_on_the_edge(tmp_path):
    scene = only_scene(yolo(tmp_path, "0 0.1 0.8 0.3 0.8 0.3 1 0.1 1"))
    assert_bounds(scene, (30, 160, 90, 200))


@pytest.mark.parametrize(
    "text",
    [
        f"imagesource:GoogleEarth\r\ngsd:null\r\n{PIXELS} small car 0\r\n",
        f"{PIXELS} small car",
        f"{PIXELS.replace(' ', ', ')}, small car, 0",
    ],
)
def test_dota(root, text):
    scene = only_scene(put(root / "labelTxt/a.txt", text).parents[1])
    assert_corners(scene)
    assert (scene.objects[0].name, scene.gsd_cm) == ("small car", None)


def test_dota_scale_difficulty_and_empty_files(root):
    put(root / "labelTxt/a.txt", "gsd:0.125\n" + "".join(f"{PIXELS} car {n}\n" for n in range(3)))
    scene = only_scene(root)
    assert ([label.crowd for label in scene.labels], scene.gsd_cm) == ([0, 1, 1], (12.5, 12.5))
    write_image(root / "images/b.png")
    put(root / "labelTxt/b.txt", "")
    assert [len(each.objects) for each in load_dataset(root).scenes] == [1, 0]
    put(root / "labelTxt/b.txt", "1 2 3 car")
    with pytest.raises(InputError, match=r"b\.txt:1: expected 8 coordinates"):
        load_dataset(root)


@pytest.mark.parametrize(
    ("shape", "tolerance"),
    [
        (f'box xtl="75" ytl="64" xbr="125" ybr="94" rotation="{DEGREES}"', 0.01),
        ('polygon points="89,52;129,82;111,106;71,76"', 0.01),
        (f'ellipse cx="100" cy="79" rx="25" ry="15" rotation="{DEGREES}"', 0.01),
        (
            f'mask rle="{str(runs(MASK[50:110, 70:140]))[1:-1]}" left="70" top="50" '
            'width="70" height="60"',
            0.7,
        ),
    ],
)
def test_cvat_shapes(root, shape, tolerance):
    assert_corners(only_scene(cvat(root, f'<{shape} label="car"/>')), tolerance=tolerance)


def test_cvat_subsets_and_shapes_with_no_area(root):
    write_image(root / "images/Validation/a.png")
    box = '<box label="car" xtl="30" ytl="40" xbr="90" ybr="80"/>'
    others = '<points label="car" points="5,5"/><tag label="sunny"/>'
    dataset = load_dataset(cvat(root, box + others, 'subset="Validation"'))
    (scene,) = dataset.scenes
    assert (scene.split, scene.path.parent.name) == ("valid", "Validation")
    assert [problem.what for problem in dataset.problems] == ["<points> outlines no area; dropped"]
    assert_bounds(scene)


@pytest.mark.parametrize(
    "note",
    [
        {"segmentation": [], "attributes": {"rotation": DEGREES}},
        {"segmentation": [[75, 64, 125, 64, 125, 94, 75, 94]], "attributes": {"rotation": DEGREES}},
        {"segmentation": [FLAT], "bbox": [70, 53, 60, 54]},
        {"segmentation": FLAT, "bbox": []},
        {"segmentation": [FLAT[:6], FLAT[4:] + FLAT[:2]], "bbox": None},
    ],
)
def test_coco_rotation_and_polygons(tmp_path, note):
    assert_corners(only_scene(coco(tmp_path, {1: "car"}, [{"bbox": [75, 64, 50, 30], **note}])))


def test_a_coco_polygon_far_from_its_box_is_reported(tmp_path):
    dataset = load_dataset(coco(tmp_path, {1: "car"}, [{"segmentation": [FLAT]}]))
    assert_bounds(dataset.scenes[0])
    assert "does not fit its bbox" in problems(dataset)


def test_a_coco_box_with_an_angle_is_refused(tmp_path):
    with pytest.raises(InputError, match="bbox has 5 numbers"):
        load_dataset(coco(tmp_path, {1: "car"}, [{"bbox": [30, 40, 60, 40, 0.3]}]))


@pytest.mark.parametrize("bbox", [None, [71, 52, 58, 54]])
@pytest.mark.parametrize("compressed", [False, True])
def test_coco_masks(tmp_path, compressed, bbox):
    counts = coco_masks.encode(np.asfortranarray(MASK, np.uint8))["counts"].decode()
    mask = {"size": [200, 300], "counts": counts if compressed else runs(MASK.T)}
    scene = only_scene(coco(tmp_path, {1: "car"}, [{"segmentation": mask, "bbox": bbox}]))
    assert_corners(scene, tolerance=0.7)


def test_runs_give_the_outline_that_pixels_do():
    random = np.random.default_rng(0)
    for _ in range(200):
        mask = np.repeat(random.random(10) < 0.3, random.multinomial(35, [0.1] * 10)).reshape(7, 5)
        both = around_runs(runs(mask), 5, 7), around_pixels(np.argwhere(mask)[:, ::-1])
        assert sorted(both[0].tolist()) == sorted(both[1].tolist())


@pytest.mark.parametrize(
    ("more", "others", "objects"),
    [({"attributes": {"occluded": False}}, [{}], 2), ({}, [], 1), ({}, [{}], 1)],
)
def test_masks_are_crowds_only_where_the_export_means_it(tmp_path, more, others, objects):
    mask = {"segmentation": {"size": [200, 300], "counts": runs(MASK.T)}, "bbox": [], "iscrowd": 1}
    assert len(only_scene(coco(tmp_path, {1: "car"}, [mask | more, *others])).objects) == objects


@pytest.mark.parametrize(
    "shape",
    [
        tags(robndbox=tags(cx=100, cy=79, w=50, h=30, angle=np.radians(DEGREES))),
        tags(
            robndbox="".join(
                tags(**{f"x_{place}": x, f"y_{place}": y})
                for place, (x, y) in zip(PLACES, TURNED, strict=True)
            )
        ),
        tags(bndbox=NUMBERED),
        BNDBOX + tags(polygon=NUMBERED),
        tags(polygon="".join(tags(pt=tags(x=x, y=y)) for x, y in TURNED)),
        tags(
            bndbox=tags(**dict(zip(("xmin", "ymin", "xmax", "ymax"), UNTURNED, strict=True))),
            attributes=tags(attribute=tags(name="rotation", value=DEGREES)),
        ),
    ],
)
def test_rotated_voc(root, shape):
    voc(root / "Annotations/a.xml", shape)
    assert_corners(only_scene(root))


def test_a_voc_angle_of_unknown_meaning_is_refused(root):
    with pytest.raises(InputError, match="<angle>"):
        load_dataset(voc(root / "a.xml", BNDBOX + tags(angle=30)))


def test_arcgis_class_values_get_their_names(root):
    voc(root / "labels/a.xml", name="2")
    classes = [{"Value": 1, "Name": "pool"}, {"Value": 2, "Name": "car"}]
    put(root / "esri_model_definition.emd", {"Classes": classes})
    assert load_dataset(root).classes == load_dataset(root / "labels/a.xml").classes == ["car"]


@pytest.mark.parametrize("kind", ["polygon", "rotation", None])
def test_labelme_outlines(root, kind):
    assert_corners(only_scene(labelme(root, (kind, TURNED, {"direction": 0.64}))))


def test_labelme_rectangles_circles_masks_and_groups(root):
    picture = base64.b64encode(cv2.imencode(".png", np.full((40, 60), 1, np.uint8))[1]).decode()
    labelme(
        root,
        ("rectangle", [(90, 40), (30, 80)], {}),
        ("rectangle", [(30, 40), (90, 40), (90, 80), (30, 80)], {}),
        ("mask", [(30, 40), (89, 79)], {"mask": picture}),
        ("polygon", [(30, 40), (50, 40), (30, 80)], {"group_id": 0}),
        ("polygon", [(90, 40), (90, 80), (70, 80)], {"group_id": 0}),
        ("circle", [(200, 100), (206, 108)], {}),
        ("point", [(5, 5)], {}),
    )
    dataset = load_dataset(root)
    assert_bounds(dataset.scenes[0], BOX, BOX, BOX, BOX, (190, 90, 210, 110))
    assert "shape 7: a point outlines no area" in problems(dataset)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\na.png,30,40,90,80,car",
        f",{HEADER},score\n0,/home/me/a.png,30.0,40.0,90.0,80.0,car,0.9",
        "Image_Path;xmin;ymin;xmax;ymax;Label\r\na.png;30,0;40;90;80;car\r\n;;;;;\r\n",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,300,200,car,30,40,90,80",
        f'{HEADER},geometry\na.png,30,40,90,80,car,"{shapely.box(5e5, 6e6, 6e5, 7e6)}"',
    ],
)
def test_deepforest_boxes(root, text):
    dataset = load_dataset(path := put(root / "boxes.csv", text))
    assert_bounds(dataset.scenes[0])
    assert (dataset.classes, dataset.problems, path in dataset.files) == (["car"], [], True)


def test_deepforest_outlines_and_empty_images(root):
    write_image(root / "images/b.png")
    put(root / "train.csv", f'image_path,geometry,label\na.png,"{WKT}",car')
    put(root / "val.csv", f"{HEADER}\nb.png,0,0,0,0,car")
    dataset = load_dataset(root)
    train, valid = dataset.scenes
    assert_corners(train)
    assert (train.split, valid.split, valid.labels, dataset.problems) == ("train", "valid", [], [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", f"{HEADER}\na.png,0.1,0.2,0.3,0.4,car", "fractions"),
        ("a.csv", "image_path,xmin,ymin,xmax\na.png,1,2,3", "no column ymax"),
        ("a.csv", "image_path,geometry\na.png,POINT (3 4)", "row 2: .* not a polygon"),
        ("a.json", {"imagePath": "a.png", "shapes": [{"label": "car"}]}, "has no 'points'"),
        ("a.xml", '<annotations><image name="a.png"><box/></image></annotations>', "no 'xtl'"),
    ],
)
def test_a_malformed_file_is_named_with_its_fault(root, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        load_dataset(put(root / name, content))
