"""The report's figures, as PNG bytes."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geodet.evaluation.metrics import SWEEP, Ranking

_UNIT = (0, 1.02)


def training_chart(losses: Sequence[float], validations: Sequence[Mapping[str, float]]) -> bytes:
    figure, loss, score = _pair()
    spans = np.array_split(np.arange(len(losses)), min(len(losses), 150))
    loss.plot([span[-1] + 1 for span in spans], [np.take(losses, span).mean() for span in spans])
    loss.set(title="Training loss", xlabel="step", ylim=(0, None))
    for key, label in (("map50", "AP50"), ("map", "AP50:95")):
        steps, values = ([each[name] for each in validations] for name in ("step", key))
        score.plot(steps, values, marker="o", label=label)
    score.set(title="Validation", xlabel="step", ylim=_UNIT)
    score.legend()
    return _png(figure)


def class_chart(ranking: Ranking, threshold: float) -> bytes:
    figure, curve, sweep = _pair()
    point = ranking.at(threshold)
    curve.plot(*ranking.curve())
    curve.plot(point.recall, point.precision, "ko", label="threshold in use")
    curve.set(xlabel="recall", ylabel="precision", xlim=_UNIT, ylim=_UNIT)
    curve.legend(loc="lower left")
    reporting = [each for each in ranking.sweep if each.hits + each.false_alarms]
    for key, label in (("precision", "precision"), ("recall", "recall"), ("f1", "F1")):
        sweep.plot(SWEEP[: len(reporting)], [getattr(p, key) for p in reporting], label=label)
    sweep.axvline(threshold, color="black", linestyle=":")
    sweep.set(xlabel="threshold", xlim=_UNIT, ylim=_UNIT)
    sweep.legend(loc="lower left")
    return _png(figure)


def _pair() -> tuple[Figure, Axes, Axes]:
    figure = Figure((9, 3))
    figure.subplots_adjust(0.07, 0.16, 0.99, 0.9)
    left, right = figure.add_subplot(121), figure.add_subplot(122)
    for axes in (left, right):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, left, right


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=120)
    return buffer.getvalue()
