"""Whole exports: which files are read, and that none is passed over in silence."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from geodet.errors import InputError
from geodet.labels import archives
from geodet.labels.loading import load_dataset
from geodet.training.plan import TrainingOptions, plan_training
from tests.helpers import write_image
from tests.labels.exports import ROW, assert_bounds, coco, only_scene, problems, put, voc, yolo


def zipped(folder, top=""):
    path = folder.with_suffix(".zip")
    with zipfile.ZipFile(path, "w") as archive:
        for file in filter(Path.is_file, folder.rglob("*")):
            archive.write(file, top + file.relative_to(folder).as_posix())
    shutil.rmtree(folder)
    return path


def test_an_image_that_may_have_lost_its_labels_is_not_background(tmp_path):
    yolo(yolo(yolo(tmp_path), name="b"), split="valid", name="c")
    (tmp_path / "train/images/b.png").rename(tmp_path / "train/images/renamed.png")
    write_image(tmp_path / "valid/images/empty.png")
    dataset = load_dataset(tmp_path)
    assert [scene.path.stem for scene in dataset.scenes] == ["a", "c", "empty"]
    assert [Path(problem.where).name for problem in dataset.problems] == ["b.txt", "renamed.png"]
    assert len(load_dataset(tmp_path / "train/images").problems) == 2


def test_labels_in_a_misnamed_folder_are_reported(tmp_path):
    yolo(yolo(tmp_path), split="valid")
    (tmp_path / "valid/labels").rename(tmp_path / "valid/annotations")
    dataset = load_dataset(tmp_path)
    assert ([scene.split for scene in dataset.scenes], len(dataset.problems)) == (["train"], 2)


def test_other_text_files_and_unlisted_images_are_no_problem(tmp_path):
    yolo(yolo(tmp_path), split="test", name="b")
    put(tmp_path / "data.yaml", "train: train/images\ntest:\nnames: [car]")
    put(tmp_path / "train/labels/classes.txt", "car")
    put(tmp_path / "runs/predict/labels/a.txt", ROW)
    dataset = load_dataset(tmp_path)
    assert (len(dataset.scenes), dataset.problems) == (1, [])


def test_what_the_yaml_lists_and_is_missing_is_reported(tmp_path):
    yolo(tmp_path, split=".")
    put(tmp_path / "list.txt", "./images/a.png\n./images/gone.png")
    put(tmp_path / "data.yaml", "train: list.txt\nval: ../valid/images\nnames: [car]")
    found = problems(load_dataset(tmp_path))
    assert "val lists ../valid/images, which is missing" in found
    assert "lists ./images/gone.png, which is missing" in found


@pytest.mark.parametrize("drawings", ["AnnotationsVisualization", "SegmentationClass", "checked"])
def test_voc_beside_drawings_of_its_images(tmp_path, drawings):
    voc(tmp_path / "Annotations/a.xml")
    write_image(tmp_path / drawings / "a.png")
    image = write_image(tmp_path / "JPEGImages/a.jpg")
    assert only_scene(tmp_path).path == image


def test_images_of_one_name_go_with_their_own_folders_labels(tmp_path):
    for site in ("north", "south", "west"):
        voc(tmp_path / site / "Annotations/a.xml", name=site)
    for site in ("north", "south"):
        write_image(tmp_path / site / "JPEGImages/a.png")
    dataset = load_dataset(tmp_path)
    assert [s.path.parts[-3] for s in dataset.scenes] == [s.labels[0].name for s in dataset.scenes]
    assert (dataset.classes, len(dataset.problems)) == (["north", "south"], 1)


def test_two_label_files_for_one_image_are_refused(tmp_path):
    write_image(tmp_path / "images/a.png")
    voc(tmp_path / "upright/a.xml")
    voc(tmp_path / "rotated/a.xml")
    with pytest.raises(InputError, match=r"Both .* label"):
        load_dataset(tmp_path)
    assert_bounds(only_scene(tmp_path, tmp_path / "rotated"))


def test_labels_in_a_second_format_are_reported(tmp_path):
    coco(yolo(tmp_path), {1: "car"}, [{}], "b.png")
    assert "YOLO labels such as this are not read" in problems(load_dataset(tmp_path))


@pytest.mark.parametrize(
    ("file", "content", "name"),
    [
        ("p.json", [{"data": {"image": "a.png"}, "annotations": []}], "Label Studio"),
        ("p.json", [{"image": "a.png", "annotator": 1, "annotation_id": 1}], "Label Studio"),
        ("p.json", [{"image": "a.png", "annotations": []}], "CreateML"),
        ("p.json", {"a.png123": {"filename": "a.png", "regions": []}}, "VIA"),
        ("ann/a.png.json", {"size": {}, "objects": []}, "Supervisely"),
        ("p.xml", "<annotations><track/></annotations>", "CVAT for video"),
        ("a.xml", "<annotation><imagesize/></annotation>", "LabelMe XML"),
        ("annotations/a.txt", "30,40,40,18,1,4,0,0", "VisDrone"),
        ("labels/a.txt", "Car 0.0 0 -1.5 30 40 90 80 0 0 0 0 0 0 0", "KITTI"),
        ("p.csv", "a.png,30,40,90,80,car", "RetinaNet"),
        ("train.tfrecord", "", "TFRecord"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, file, content, name):
    write_image(tmp_path / "images/a.png")
    path = put(tmp_path / file, content)
    for given in ((tmp_path,), (path,), (tmp_path / "images", path)):
        with pytest.raises(InputError, match=f"is {name}.*does not read. [A-Z]"):
            load_dataset(*given)


@pytest.mark.parametrize("top", ["", "export/", "export\\", "../../"])
def test_a_zipped_export(tmp_path, top):
    put(yolo(tmp_path / "set") / "data.yaml", "train: ../train/images\ntest: x\nnames: [car]")
    path = zipped(tmp_path / "set", top)
    for given in (path, tmp_path):
        dataset = load_dataset(given)
        assert (dataset.classes, path in dataset.files) == (["car"], True)
        assert dataset.problems[0].where == str(path / "data.yaml")
        assert_bounds(dataset.scenes[0])
    assert any(part.startswith("geodet-unzipped-") for part in dataset.scenes[0].path.parts)
    assert list(tmp_path.iterdir()) == [path]


def test_zipped_labels_for_a_folder_of_images(tmp_path):
    write_image(tmp_path / "photos/a.png")
    put(tmp_path / "task/obj_train_data/a.txt", ROW)
    put(tmp_path / "task/obj.names", "car")
    assert load_dataset(tmp_path / "photos", zipped(tmp_path / "task")).classes == ["car"]


def test_a_damaged_or_oversized_zip_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Cannot unzip .*cut\.zip"):
        load_dataset(put(tmp_path / "cut.zip", "PK"))
    monkeypatch.setattr(archives, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="more than the limit"):
        load_dataset(zipped(yolo(tmp_path / "set")))


def test_training_on_a_zip_resumes(tmp_path):
    path = zipped(yolo(yolo(tmp_path / "set"), split="valid"))
    plans = []
    for _ in range(2):
        archives._unpack.cache_clear()  # as in a new process
        plans.append(plan_training(load_dataset(path), "m", TrainingOptions()))
    assert plans[0].dataset.scenes[0].path != plans[1].dataset.scenes[0].path
    assert plans[0].fingerprint == plans[1].fingerprint
    assert all(plan.dataset.scenes[0].path.is_file() for plan in plans)


def test_unzipped_files_are_removed_even_after_a_kill(tmp_path):
    path, temporary = zipped(yolo(tmp_path / "set")), tmp_path / "tmp"
    temporary.mkdir()
    code = (
        "import os, sys, pathlib, geodet.labels.archives as a;a.unpacked(pathlib.Path(sys.argv[1]))"
    )
    for ending, left in ((";os._exit(0)", 1), ("", 0)):
        environment = os.environ | {"TMPDIR": str(temporary)}
        subprocess.run([sys.executable, "-c", code + ending, path], env=environment, check=True)
        assert len(list(temporary.iterdir())) == left


def test_an_image_moved_to_another_split_is_not_background(tmp_path):
    yolo(yolo(tmp_path), split="valid", name="b")
    (tmp_path / "valid/images/b.png").rename(tmp_path / "train/images/b.png")
    assert only_scene(tmp_path).path.stem == "a"


def test_one_label_file_says_nothing_of_other_images(tmp_path):
    yolo(yolo(tmp_path), name="b")
    assert only_scene(tmp_path / "train/labels/b.txt").path.stem == "b"
    assert only_scene(tmp_path / "train/images/b.png", tmp_path / "train/labels").path.stem == "b"


def test_a_missing_image_is_not_taken_for_its_namesake(tmp_path):
    write_image(tmp_path / "images/south/a.png")
    rows = [f"{site}/a.png,30,40,90,80,{site}" for site in ("north", "south")]
    put(tmp_path / "a.csv", "\n".join(["image_path,xmin,ymin,xmax,ymax,label", *rows]))
    dataset = load_dataset(tmp_path)
    assert dataset.classes == ["south"]
    assert "no image named 'north/a.png'" in problems(dataset)
