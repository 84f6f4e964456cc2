"""One self-contained HTML page about an evaluation."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
import numpy as np
from PIL import ImageDraw

from geodet.drawing.closeup import CloseUp
from geodet.drawing.preview import draw_outline
from geodet.evaluation.charts import class_chart, training_chart
from geodet.evaluation.evaluation import Evaluation
from geodet.evaluation.outcomes import Outcomes, confusion, outcomes_of
from geodet.files import replacing
from geodet.version import VERSION

_COLOURS = ("#39e75f", "#ffe600", "#ff3b30")  # in the order of OUTCOMES
_EXAMPLES = 12
_CHARTS = 12


def write_report(
    evaluation: Evaluation,
    path: Path,
    losses: Sequence[float] = (),
    validations: Sequence[Mapping[str, float]] = (),
    overwrite: bool = False,
) -> None:
    names, outcomes = evaluation.scores.names, outcomes_of(evaluation)
    commonest = sorted(evaluation.scores.classes.items(), key=lambda item: -item[1].labels)
    counts = confusion(outcomes, len(names))
    used = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
    # The worst false alarms are the surest, and the worst misses the largest.
    alarms = [(s, o, i) for o in outcomes for i, s in enumerate(o.false_alarms.scores.tolist())]
    misses = [(s, o, i) for o in outcomes for i, s in enumerate(o.misses.boxes.areas)]

    pages = jinja2.Environment(loader=jinja2.PackageLoader("geodet.evaluation"), autoescape=True)
    pages.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = pages.get_template("report.html").render(
        evaluation=evaluation,
        version=VERSION,
        colours=_COLOURS,
        training=training_chart(losses, validations) if losses else None,
        charts={n: class_chart(r, evaluation.thresholds[n]) for n, r in commonest[:_CHARTS]},
        confused=[[*names, "nothing"][index] for index in used],
        confusion=counts[np.ix_(used, used)].tolist(),
        errors={
            "Surest false alarms": _examples(alarms, 2, names),
            "Largest misses": _examples(misses, 1, names),
        },
    )
    with replacing(path, overwrite) as draft:
        draft.write_text(page, "utf-8")


def _examples(
    ranked: list[tuple[float, Outcomes, int]], group: int, names: list[str]
) -> list[tuple[bytes, str, str]]:
    """A JPEG, a caption and a file name for each of the highest ranked boxes."""
    examples = []
    for _, outcomes, row in sorted(ranked, key=lambda item: -item[0])[:_EXAMPLES]:
        own, source = outcomes.groups[group], outcomes.comparison.scene.source
        box = own.boxes[[row]]
        span = max(3 * float(box.lengths[0]), 64)
        close = CloseUp.of(source, box.centres[0], span, 192)
        draw = ImageDraw.Draw(close.picture)
        for others, colour in zip(outcomes.groups, _COLOURS, strict=True):
            in_view = others.boxes.touches((span, span), close.origin)
            for corners in others.boxes.corners[in_view]:
                draw_outline(draw, close.place(corners), colour, 1)
        draw_outline(draw, close.place(box.corners[0]), _COLOURS[group], 3)
        close.picture.save(buffer := io.BytesIO(), "JPEG", quality=88)
        confidence = "" if np.isnan(own.scores[row]) else f" {own.scores[row]:.2f}"
        examples.append((buffer.getvalue(), names[own.classes[row]] + confidence, source.name))
    return examples
