import pandas
import pytest

from geodet.errors import InputError
from geodet.labels.class_field import find_class_field

KINDS = ["car", "pickup truck"] * 6
IDS = {
    "id": range(12),
    "ref": [f"T{number}" for number in range(12)],
    "notes": ["seen from the road, partly hidden", "half under the big tree"] * 6,
    "surveyor": ["Ann", "Bo"] * 6,
    "height": [3.5, 4.5] * 6,
    "surveyed": ["2024-05-01", "2024-05-02"] * 6,
}


@pytest.mark.parametrize("field", ["type", "Name", "Classname", "obj_type", "KIND", "Klasse"])
def test_a_field_that_plainly_holds_classes_is_used(field):
    assert find_class_field(pandas.DataFrame({**IDS, field: KINDS}), "a", None) == field


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (IDS, None),
        ({"name": [f"Tree {number}" for number in range(4)]}, None),
        ({"label": IDS["ref"]}, None),
        ({"name": ["School", *[None] * 11]}, None),
        ({"Name": ["Untitled Polygon"] * 3, "type": ["Polygon"] * 3}, None),
        ({"type": ["car", "bus"]}, "type"),
        ({"type": ["car"] * 3}, "type"),
        ({"type": ["tree"] * 12, "name": KINDS}, "name"),
        ({"Classvalue": [1, 2] * 6}, "Classvalue"),
        ({"class_id": [1, 2] * 6, "type": KINDS}, "type"),
    ],
)
def test_ids_and_free_text_are_not_classes(fields, expected):
    assert find_class_field(pandas.DataFrame(fields), "a", None) == expected


@pytest.mark.parametrize("fields", [{"Baumart": KINDS}, {"type": KINDS, "roof_type": KINDS}])
def test_a_doubtful_field_is_asked_about(fields):
    table = pandas.DataFrame(fields)
    with pytest.raises(InputError, match=r"\(car, pickup truck\).*class_field"):
        find_class_field(table, "a", None)
    assert find_class_field(table, "a", "none") is None
