"""From the class names in a source's labels to the model's."""

from dataclasses import replace
from difflib import get_close_matches

from geodet.errors import InputError
from geodet.labels.dataset import Problem, Scene
from geodet.labels.recipe import Entry
from geodet.models.card import class_key

_ALIKE = 0.7


def renamed(
    scenes: list[Scene], entry: Entry, spellings: dict[str, str], problems: list[Problem]
) -> list[Scene]:
    """The scenes with the entry's `classes` applied. A label of any other class loses its name.

    `spellings` keeps the first spelling of each class, for all the sources of a data set.
    """
    found = list(dict.fromkeys(label.name for scene in scenes for label in scene.labels))
    if entry.classes is not None:
        declared = {name for scene in scenes for name in scene.class_ids.values()}
        problems += _check_keys(entry.name, entry.classes, found, declared)
    wanted = {
        class_key(old): spellings.setdefault(class_key(new), " ".join(new.split()))
        for old, new in (entry.classes or dict(zip(found, found, strict=True))).items()
    }
    names = {name: wanted.get(class_key(name), "") for name in found}
    return [
        replace(
            scene,
            labels=[label._replace(name=names[label.name]) for label in scene.labels],
            class_ids={key: wanted.get(class_key(n), "") for key, n in scene.class_ids.items()},
            labelled=frozenset(wanted.values()),
        )
        for scene in scenes
    ]


def _check_keys(
    where: str, classes: dict[str, str], found: list[str], declared: set[str]
) -> list[Problem]:
    """A misspelt key would turn the objects that it was meant for into hard negatives.

    A key that no label has is no fault in itself: a source may label pools and show none.
    """
    keys, known = set(map(class_key, classes)), set(map(class_key, [*found, *declared]))
    others = [class_key(name) for name in found if class_key(name) not in keys]
    absent = {old: new for old, new in classes.items() if class_key(old) not in known}
    if not others:
        return []
    problems = []
    for old, new in absent.items():
        is_rename, none_found = class_key(old) != class_key(new), len(absent) == len(classes)
        what = f"classes names {old!r}, which its labels do not have. They have: {', '.join(found)}"
        meant = get_close_matches(class_key(old), others, 1, _ALIKE) or class_key(new) in others
        if meant or (is_rename and none_found):
            raise InputError(f"{where}: {what}.")
        if is_rename or none_found:
            problems.append(Problem(where, what))
    return problems
