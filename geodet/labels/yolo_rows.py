"""The rows of YOLO's label files: which of their columns are the shape.

Ultralytics writes a class, then a box or polygon, then any keypoints, confidence and track id.
One row seldom tells which of them it has, so all the rows of a data set are judged together.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from geodet.arrays import Floats
from geodet.boxes import Boxes
from geodet.errors import InputError
from geodet.labels.images import Reading, read_text
from geodet.labels.shapes import as_points

MAX_COORDINATE = 1.5


class Row(NamedTuple):
    where: str
    class_id: float
    values: list[float]


def read_rows(file: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        where, text = f"{file}:{number}", " ".join(fields)
        try:
            class_id, *values = map(float, fields)
        except ValueError:
            raise InputError(
                f"{where}: expected numbers with decimal points, apart by spaces, not {text!r:.80}."
            ) from None
        if (count := len(values)) < 4:
            raise InputError(f"{where}: expected a class and at least 4 numbers, found {count}.")
        rows.append(Row(where, class_id, values))
    return rows


def shapes_of(rows: list[Row], is_pose: bool, reading: Reading) -> list[Floats]:
    """Each row's box or outline, in fractions of the image.

    `is_pose` says that the data set declares keypoints. Raises an `InputError` for columns that
    could mean more than one thing.
    """
    if is_pose or _have_keypoints(rows):
        return [_shape(row.where, row.values[:4]) for row in rows]
    if scored := [row for row in rows if len(row.values) == 5]:
        _check_confidences(scored)
        reading.note(scored[0].where, "a sixth column is taken as a confidence, here and elsewhere")
    tracked = _have_track_ids(rows)
    shapes = []
    for where, _, values in rows:
        if tracked and len(values) > 5 and values[-1] >= 1 and values[-1].is_integer():
            values = values[:-1]
        if len(values) % 2:  # a confidence
            values = values[:-1]
        shapes.append(_shape(where, values))
    return shapes


def _shape(where: str, values: list[float]) -> Floats:
    if max(values) > MAX_COORDINATE:
        raise InputError(f"{where}: {max(values):g} is not a fraction of the image, from 0 to 1.")
    return as_points(
        Boxes.from_centres(values[:2], values[2:]).bounds if len(values) == 4 else values
    )


def _check_confidences(rows: list[Row]) -> None:
    for where, _, values in rows:
        if not 0 < values[4] <= 1:
            raise InputError(
                f"{where}: the sixth column, {values[4]:g}, may be an angle or a track id. Export "
                "rotated boxes as YOLO OBB, which gives four corners, or remove the column."
            )


def _have_track_ids(rows: list[Row]) -> bool:
    """Whole numbers at the end. A 1 alone is more likely a corner on the image's edge."""
    ids = [row.values[-1] for row in rows if len(row.values) > 5]
    if any(last > MAX_COORDINATE and last.is_integer() for last in ids):
        return True
    return all(len(row.values) == 6 and row.values[-1] == 1 for row in rows)


def _have_keypoints(rows: list[Row]) -> bool:
    """Whether each row is a box and then points with flags for their visibility."""
    counts = {len(row.values) for row in rows}
    if len(counts) != 1 or min(counts) < 6:
        return False
    table = np.array([row.values for row in rows])
    extras = table[:, 4:]
    flagged = extras.shape[1] % 3 == 0 and np.isin(extras[:, 2::3], (0, 1, 2)).all()
    if flagged and _share_in_boxes(table, 3) > 0.5:
        return True
    # Without flags, what gives them away is that the width and height make a stray corner.
    strays = (np.abs(table[:, 2:4] - table[:, :2]) > table[:, 2:4] / 2).any(axis=1)
    could_be = strays.mean() > 0.5 and not _have_track_ids(rows)
    if could_be and any(_share_in_boxes(table, step) > 0.9 for step in (2, 3)):
        raise InputError(
            f"{rows[0].where}: these rows look like boxes with keypoints, not polygons. "
            "Give the data set's YAML file a kpt_shape, or keep only the first five columns."
        )
    return False


def _share_in_boxes(table: Floats, step: int) -> float:
    """Read as a box and then a point every `step` columns: how many points are in their box."""
    count = (table.shape[1] - 4) // step
    points = table[:, 4 : 4 + count * step].reshape(len(table), count, step)[..., :2]
    inside = (np.abs(points - table[:, None, :2]) <= 0.55 * table[:, None, 2:4]).all(axis=2)
    hidden = (points == 0).all(axis=2)
    return float((inside | hidden).mean()) if count else 0
