"""Which field of a layer or table holds the class of each row."""

import re

import pandas

from geodet.errors import InputError

NO_FIELD = "none"
_MAX_CLASSES = 1000
_CLASS_FIELDS = ("class", "class_name", "classname", "label", "category", "species")
_LIKELY_NAME = re.compile(
    r"(.*[_ ])?(class(es|e|value|code)?|cls|labels?|category|species|kind|genus|taxon|klasse|clase"
    r"|(obj|object|tree|veh)?type|typ|tipo)([_ ]?(id|code|name))?|(obj|object|common)([_ ]?name)?"
)
_BOOKKEEPING_NAME = re.compile(
    r"(.*[_ ])?(f?id|[ug]uid|osm|notes?|comments?|remarks?|desc(ription|riptio)?|date|time(stamp)?"
    r"|source|status|author|user|surveyor|operator|annotator|creator|editor|by|image|file|path"
    r"|layer|plot|site|zone|split|iscrowd|geom(etry)?|shape|addr)([_ :].*)?"
)
_PLACEHOLDER = r"(multi)?polygon|feature|way|relation|yes|no|true|false|untitled.*"
_FEW_ROWS = 10


def find_class_field(table: pandas.DataFrame, where: str, given: str | None) -> str | None:
    """The column that names each row's class, or None if the rows are of one class.

    Raises an `InputError` if `given` is no column, or if only the user can tell which is meant.
    """
    fields = {str(column).strip().lower(): column for column in table if column != "geometry"}
    if given is not None and given.lower() not in fields:
        if given.lower() == NO_FIELD:
            return None
        message = f"{where} has no field {given!r}. It has: {', '.join(fields)}."
        raise InputError(message, "class_field")
    for name in [given.lower()] if given else _CLASS_FIELDS:
        if name not in fields or (values := _filled(table[fields[name]])).empty:
            continue
        if name == "label" and not given and len(values) >= _FEW_ROWS and values.is_unique:
            continue  # the captions of a map
        if values.nunique() > _MAX_CLASSES:
            raise InputError(
                f"{where}: {fields[name]!r} has more than the limit of {_MAX_CLASSES:,} classes. "
                "Name the right field with $class_field.",
                "class_field",
            )
        return str(fields[name])
    return None if given else _by_content(table, fields, where)


def as_texts(column: pandas.Series) -> pandas.Series:
    return column.convert_dtypes().astype("string").fillna("").str.strip()


def _by_content(table: pandas.DataFrame, fields: dict[str, str], where: str) -> str | None:
    """Among fields with other names, the one whose name and values both suggest classes."""
    values = {
        name: filled
        for name, column in fields.items()
        if not _BOOKKEEPING_NAME.fullmatch(name.removesuffix("_id") or name)
        and table[column].dtype.kind not in "bM"
        and _could_be_classes(filled := _filled(table[column]), len(table))
    }
    varied = [name for name in values if values[name].nunique() > 1]
    words = [name for name in values if values[name].str.contains(r"[^\d.\-/: ]").all()]
    likely = [name for name in values if _LIKELY_NAME.fullmatch(name)]
    named = ["name"] if "name" in words else []
    for names in (
        [name for name in likely if name in varied and name in words],
        [name for name in named if name in varied],
        [name for name in likely if name in varied],
        [name for name in likely + named if name in words][:1],
    ):
        if len(names) == 1:
            return str(fields[names[0]])
        if names:
            break
    else:
        names = [name for name in varied if name in words]
    if not names:
        return None
    shown = (f"{fields[name]!r} ({', '.join(values[name].unique()[:3])})" for name in names)
    raise InputError(
        f"{where} may have its classes in {' or '.join(shown)}. Name the field with $class_field, "
        f"or give {NO_FIELD} there if all are of one class.",
        "class_field",
    )


def _could_be_classes(values: pandas.Series, rows: int) -> bool:
    """Whether most rows have one of a few short values, unlike ids, names and free text."""
    if values.empty or len(values) < rows / 2 or values.nunique() > _MAX_CLASSES:
        return False
    if values.str.fullmatch(_PLACEHOLDER, case=False).all() or values.str.count(" ").median() > 2:
        return False
    if values.nunique() <= 0.75 * len(values):
        return True
    # Too few rows to repeat: single words can still be classes, but "Tree 12" is a name.
    return len(values) < _FEW_ROWS and not values.str.contains(r"[\d ]").any()


def _filled(column: pandas.Series) -> pandas.Series:
    texts = as_texts(column)
    return texts[texts != ""]
