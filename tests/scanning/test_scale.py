"""A scale is recorded, given or well estimated. It is never invented."""

import pickle

import pytest

import geodet
from geodet.detection.api import PartialResultError
from geodet.errors import InputError, UsageError
from tests.helpers import BOXES, assert_boxes, scene, write_image

FAINT = (150, 150, 150)  # just over the model's threshold


def doubtful(path, width=300):
    return write_image(path, scene(BOXES[:1], width, colour=FAINT))


def test_too_little_evidence_asks_for_the_scale(tmp_path, blobs):
    with pytest.raises(InputError, match=r"a\.png records no scale.*Pass gsd_cm") as caught:
        geodet.detect(path := doubtful(tmp_path / "a.png"), model=blobs)
    assert pickle.loads(pickle.dumps(caught.value)).size == (300, 200)
    assert_boxes(geodet.detect(path, model=blobs, gsd_cm=10), BOXES[:1])


def test_objects_that_the_samples_missed_are_not_counted_at_a_guessed_scale(tmp_path, blobs):
    path = write_image(tmp_path / "a.png", scene([(20, 30, 22, 31)], 6000, 3000))
    with pytest.raises(InputError, match="Pass gsd_cm"):
        geodet.detect(path, model=blobs)


def test_an_image_with_nothing_in_it_gives_none(tmp_path, blobs):
    assert geodet.detect(write_image(tmp_path / "a.png", scene([])), model=blobs).empty


@pytest.fixture
def folder(tmp_path):
    """Two images that tell their scale, one like them that does not, one unlike, and a blank."""
    images = tmp_path / "images"
    for name in "ab":
        write_image(images / f"{name}.png")
    doubtful(images / "c.png")
    doubtful(images / "d.png", width=400)
    write_image(images / "e.png", scene([]))
    return images


def test_in_a_folder_it_is_borrowed_or_the_image_fails(folder, blobs, caplog):
    with pytest.raises(PartialResultError, match=r"d\.png records no scale") as caught:
        geodet.detect(folder, model=blobs)
    found = caught.value.detections
    assert found["source"].value_counts().to_dict() == {"a.png": 3, "b.png": 3, "c.png": 1}
    assert "4 images: no scale is recorded" in caplog.text


def test_beside_imagery_on_the_map_such_an_image_is_only_named(folder, ortho, blobs, caplog):
    assert len(geodet.detect([folder, ortho], model=blobs)) == 3
    assert "d.png: not searched" in caplog.text


def test_an_evaluation_goes_on_as_detect_does(folder, blobs, caplog):
    (labels := folder.with_name("labels")).mkdir()
    folder.with_name("classes.txt").write_text("car\n")
    for name, width, boxes in zip("abcd", (300, 300, 300, 400), (3, 3, 1, 1), strict=True):
        rows = (
            f"0 {(x + r) / 2 / width} {(t + b) / 400} {(r - x) / width} {(b - t) / 200}\n"
            for x, t, r, b in BOXES[:boxes]
        )
        (labels / f"{name}.txt").write_text("".join(rows))
    figures = geodet.evaluate(folder.parent, model=blobs).classes["car"]
    assert (figures["precision"], figures["recall"]) == (1, 7 / 8)
    assert "1 image(s) of no known scale" in caplog.text


@pytest.mark.parametrize("metres", [0.1, 0.08, 0.15])
def test_metres_for_centimetres_are_refused(metres, ortho, blobs):
    with pytest.raises(UsageError, match=f"records 10 cm/px.*give {100 * metres:g},"):
        geodet.detect(ortho.parent, model=blobs, gsd_cm=metres)
    with pytest.raises(UsageError, match=f"m across.*give {100 * metres:g}"):
        geodet.detect(write_image(ortho.with_name("a.png")), model=blobs, gsd_cm=metres)


def test_a_scale_that_corrects_the_files_own_is_taken(ortho, blobs):
    assert_boxes(geodet.detect(ortho, model=blobs, gsd_cm=5), tolerance=1)
