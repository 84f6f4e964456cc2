"""Rules about the source that no linter knows."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.helpers import ROOT

MODULES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text("utf-8"))
    for folder in ("geodet", "cli")
    for path in (ROOT / folder).rglob("*.py")
}


def nodes(kind):
    return [
        (name, n) for name, tree in MODULES.items() for n in ast.walk(tree) if isinstance(n, kind)
    ]


def normalised(name):
    return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(normalised, project["dependencies"] + extras["torch"] + extras["cluster"]))
    modules = [alias.name for _, node in nodes(ast.Import) for alias in node.names]
    modules += [node.module for _, node in nodes(ast.ImportFrom) if not node.level]
    packages = {module.partition(".")[0] for module in modules} - {
        "geodet",
        *sys.stdlib_module_names,
    }
    providers = packages_distributions()
    assert {p for p in packages if not declared & set(map(normalised, providers[p]))} == set()


def test_one_function_opens_imagery():
    callers = {name for name, call in nodes(ast.Call) if getattr(call.func, "id", "") == "Raster"}
    assert callers == {"geodet/sources/source.py"}


def test_only_the_command_line_spells_options_as_flags():
    flags = re.compile(r"(?<![\w-])--[a-z]")
    texts = [(name, n.value) for name, n in nodes(ast.Constant) if isinstance(n.value, str)]
    spelt = [text for name, text in texts if name.startswith("geodet/") and flags.search(text)]
    assert [text for text in spelt if "pip install" not in text and "index-url" not in text] == []
