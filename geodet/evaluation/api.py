"""`geodet.evaluate`: a model or saved predictions against labels."""

from pathlib import Path

from geodet.arguments import check_range
from geodet.errors import InputError, UsageError
from geodet.evaluation.evaluation import Evaluation
from geodet.evaluation.outcomes import outcome_layer
from geodet.evaluation.predictions import read_predictions
from geodet.evaluation.scoring import LOWEST_SCORE, score, score_model
from geodet.files import check_target
from geodet.labels.loading import load_dataset, mention_problems
from geodet.models.model import Model
from geodet.models.store import model_for
from geodet.progress import progress_bar
from geodet.scanning.scanner import Scanner
from geodet.vector.writing import Target


def evaluate(
    data: str | Path,
    *,
    labels: str | Path | None = None,
    aoi: str | Path | None = None,
    class_field: str | None = None,
    model: str | Path | Model | None = None,
    predictions: str | Path | None = None,
    split: str | None = None,
    gsd_cm: float | None = None,
    threshold: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    output: str | Path | None = None,
    report: str | Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | None = False,
) -> Evaluation:
    """Score the classes that the labels and the model share.

    `output` gets a layer of hits, misses and false alarms, and `report` an HTML page.
    """
    if model is not None and predictions is not None:
        raise UsageError("Give --model or --predictions, not both.")
    check_range("--threshold", threshold, 0 if predictions else LOWEST_SCORE, 1)
    check_range("--precision", precision, 0, 1)
    check_range("--recall", recall, 0, 1)
    inputs = [path for path in (data, labels, aoi, predictions) if path]
    if target := None if output is None else Target.of(output, overwrite=overwrite):
        target.check(inputs)
    if report is not None:
        check_target(Path(report), overwrite, inputs)

    dataset = load_dataset(data, labels, aoi, gsd_cm, class_field)
    mention_problems(dataset)
    split, scenes = dataset.to_score(split)
    if predictions is not None:
        subject, names = Path(predictions).name, dataset.classes
        scores = score(scenes, read_predictions(Path(predictions), dataset, scenes), names)
        thresholds = dict.fromkeys(names, threshold or 0.0)
    else:
        loaded = model_for(model, None)
        card = loaded.card
        if all(card.index(name) is None for name in dataset.classes):
            raise InputError(
                f"The model {card.name} finds {', '.join(card.names)}, but the labels are "
                f"{', '.join(dataset.classes)}. Rename them with `classes` in a TOML source."
            )
        with Scanner(loaded, device) as scanner, progress_bar("Evaluating", progress) as bar:
            scores = score_model(scanner, scenes, bar.update)
        subject, thresholds = card.name, {c.name: threshold or c.threshold for c in card.classes}
    if not scores.classes:
        raise InputError(f"The {split} split of {data} has no label to score. Try --split all.")

    evaluation = Evaluation(subject, dataset.name, split, scores, thresholds, precision, recall)
    if target:
        target.write(outcome_layer(evaluation))
    if report is not None:
        evaluation.write_report(Path(report))
    return evaluation
