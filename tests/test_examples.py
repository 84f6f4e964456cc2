import re
import runpy
import sys

import pytest

from tests.helpers import ROOT


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path)])

    def output_of(name):
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out

    return output_of


@pytest.mark.parametrize("name", ["demo.py", "detect_folder.py"])
def test_the_bundled_model_finds_the_drawn_cars(run, name):
    found, drawn = re.search(r"Found (\d+) of (\d+)", run(name)).groups()
    assert int(found) == pytest.approx(int(drawn), rel=0.03)


def test_training_then_evaluating(run):
    assert float(re.search(r"site: ([\d.]+)\.", run("train_and_evaluate.py"))[1]) > 0.9
