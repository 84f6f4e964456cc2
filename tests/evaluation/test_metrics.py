import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from geodet.boxes import Boxes, Detections
from geodet.evaluation.scoring import score
from tests.helpers import label, scene_of

NAMES = ["a", "b"]


def row_of_boxes(count):
    return np.array([(30.0 * i, 0, 30 * i + 20, 20) for i in range(count)])


def random_image(random):
    count = random.integers(0, 12)
    corners = random.uniform(50, 150, (count, 2))
    boxes = np.hstack([corners, corners + random.uniform(15, 60, (count, 2))])
    classes = random.integers(0, 2, count)
    labels = [
        label(NAMES[c], b, random.random() < 0.15) for c, b in zip(classes, boxes, strict=True)
    ]
    seen = random.integers(0, count, random.integers(0, 25)) if count else np.empty(0, int)
    found = boxes[seen] + random.uniform(-7, 7, (len(seen), 4))
    guessed = classes[seen] ^ (random.random(len(seen)) < 0.1)
    return scene_of(labels, NAMES), Detections(
        Boxes.from_bounds(found), random.random(len(seen)).round(1), guessed
    )


def reference(scenes, found):
    """Precision from pycocotools with its cap lifted, as (IoU thresholds, recalls, classes)."""

    def coco(notes):
        data = COCO()
        for number, note in enumerate(notes, 1):
            left, top, right, bottom = note.pop("box")
            note |= {"id": number, "bbox": [left, top, right - left, bottom - top], "area": 1}
        data.dataset = {
            "images": [{"id": index} for index in range(len(scenes))],
            "categories": [{"id": index} for index in range(len(NAMES))],
            "annotations": notes,
        }
        data.createIndex()
        return data

    truths = [
        {
            "image_id": i,
            "category_id": NAMES.index(x.name),
            "box": x.points.ravel(),
            "iscrowd": int(x.crowd),
        }
        for i, scene in enumerate(scenes)
        for x in scene.labels
    ]
    results = [
        {"image_id": i, "category_id": int(c), "box": box, "score": s}
        for i, each in enumerate(found)
        for box, s, c in zip(each.boxes.bounds, each.scores, each.classes, strict=True)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(coco(truths), coco(results), "bbox")
        evaluation.params.maxDets = [10**6]
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, 0]


@given(st.integers(0, 10**6))
def test_ap_equals_uncapped_pycocotools(seed):
    random = np.random.default_rng(seed)
    scenes, found = zip(*(random_image(random) for _ in range(4)), strict=True)
    ours, theirs = score(scenes, found, NAMES).classes, reference(scenes, found)
    assert set(ours) == {name for i, name in enumerate(NAMES) if theirs[..., i].min() >= 0}
    for name, ranking in ours.items():
        precision = theirs[..., NAMES.index(name)]
        assert ranking.ap50 == pytest.approx(precision[0].mean(), abs=1e-6)
        assert ranking.ap == pytest.approx(precision.mean(), abs=1e-6)


def test_300_perfect_boxes_in_one_image_score_one():
    boxes = row_of_boxes(300)
    found = Detections(Boxes.from_bounds(boxes), np.linspace(0.5, 1, 300), np.zeros(300, int))
    assert score([scene_of([label("a", box) for box in boxes], NAMES)], [found], NAMES).map == 1


def test_an_image_with_no_prediction_is_a_miss():
    point = (
        score([scene_of([label("a", (0, 0, 9, 9))], NAMES)], [Detections()], NAMES)
        .classes["a"]
        .at(0)
    )
    assert (point.hits, point.misses, point.count_error) == (0, 1, -1)


def test_a_class_is_not_scored_where_it_is_not_labelled():
    box = row_of_boxes(1)
    scenes = [scene_of([label("b", box[0])], NAMES), scene_of([], ["a"])]
    found = [
        Detections(Boxes.from_bounds(box), np.array([level]), np.array([1])) for level in (0.5, 0.9)
    ]
    assert score(scenes, found, NAMES).map == 1


def test_thresholds_are_recommended_for_f1_precision_or_recall():
    boxes = row_of_boxes(7)
    labels = [label("a", box) for box in boxes[[0, 1, 3, 6]]]
    found = Detections(Boxes.from_bounds(boxes), np.arange(9, 2, -1) / 10, np.zeros(7, int))
    ranking = score([scene_of(labels, NAMES)], [found], NAMES).classes["a"]
    assert 0.5 < ranking.recommend().threshold <= 0.6
    assert 0.7 < ranking.recommend(precision=1).threshold <= 0.8
    assert ranking.recommend(recall=1).threshold <= 0.3
    assert ranking.recommend(precision=1, recall=1) is None


def test_the_threshold_for_counting_gives_up_a_little_f1_for_the_right_count():
    boxes = row_of_boxes(8)
    labels = [label("a", box) for box in boxes[[1, 3, 6]]]
    found = Detections(Boxes.from_bounds(boxes), np.arange(9, 1, -1) / 10, np.zeros(8, int))
    scores = score([scene_of([*labels, label("a", (0, 50, 9, 59))], NAMES)], [found], NAMES)
    assert scores.classes["a"].recommend().count_error == 0.75
    assert scores.classes["a"].for_counting().count_error == 0


def test_by_centres_a_box_of_the_wrong_size_is_a_hit_and_one_a_bay_off_is_not():
    labels = [label("a", (x, 0, x + 18, 45)) for x in (0, 25, 50)]
    labels.append(label("a", (200, 0, 300, 100), crowd=True))
    found = Boxes.from_centres([(9, 30), (9, 22), (84, 22), (210, 50)], (40, 60))
    scores = np.array([0.9, 0.8, 0.7, 0.6])
    result = score([scene_of(labels, NAMES)], [Detections(found, scores, np.zeros(4, int))], NAMES)
    point = result.by_centre["a"].at(0)
    assert (point.hits, point.false_alarms, point.misses) == (1, 2, 2)
    assert result.classes["a"].at(0).hits == 0


def test_an_upright_box_is_scored_against_the_envelope_of_the_outline_itself():
    lens = label("a", [(10, 10), (40, 20), (50, 50), (20, 40)])
    found = Detections(Boxes.from_bounds([(10, 10, 50, 50)]), np.ones(1), np.zeros(1, int))
    assert score([scene_of([lens], NAMES)], [found], NAMES).map == 1
