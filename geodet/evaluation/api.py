"""`geodet.evaluate`: a model or saved predictions against labels."""

from collections.abc import Sequence
from pathlib import Path

from pyproj import CRS

from geodet.arguments import check_range, known_keywords
from geodet.errors import InputError, UsageError
from geodet.evaluation.evaluation import Evaluation
from geodet.evaluation.outcomes import outcome_layer
from geodet.evaluation.predictions import read_predictions
from geodet.evaluation.scoring import LOWEST_SCORE, score, score_on
from geodet.files import check_target, paths_among
from geodet.labels.loading import load_dataset, mention_problems
from geodet.models.model import Model
from geodet.models.store import model_for
from geodet.progress import progress_bar
from geodet.sources.finding import SourceLike
from geodet.sources.source import ReadOptions
from geodet.vector.reading import LayerLike
from geodet.vector.writing import Target


@known_keywords
def evaluate(
    data: SourceLike,
    *,
    labels: LayerLike | None = None,
    aoi: LayerLike | None = None,
    class_field: str | None = None,
    gsd_cm: float | None = None,
    bands: str | Sequence[int] | None = None,
    source_crs: str | int | CRS | None = None,
    model: str | Path | Model | None = None,
    predictions: LayerLike | None = None,
    split: str | None = None,
    threshold: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    output: str | Path | None = None,
    report: str | Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | None = False,
) -> Evaluation:
    """Score a model, or saved predictions, on the classes that it shares with some labels.

    Args:
        data, labels, aoi, class_field, gsd_cm, bands, source_crs: As for `train`.
        model: The model to score, as for `detect`.
        predictions: In its place: what `detect` wrote or returned, or a file of COCO results.
        split: `train`, `valid`, `test` or `all`. By default, the most held-out one.
        threshold: Where precision, recall and count are read. By default, the model's own.
        precision, recall: Recommend the threshold that gives this, not that with the best F1.
        output: A file for the layer of hits, misses and false alarms.
        report: A file for an HTML report.
        device, overwrite, progress: As for `detect`.

    Returns:
        `map50`, `map`, and each class's figures in `classes`. `iou` says whether rotated or
        upright boxes were compared.

    Raises:
        GeodetError: For bad input.
    """
    if model is not None and predictions is not None:
        raise UsageError("Give $model or $predictions, not both.", "model", "predictions")
    check_range("threshold", threshold, LOWEST_SCORE if predictions is None else 0, 1)
    check_range("precision", precision, 0, 1)
    check_range("recall", recall, 0, 1)
    target = None if output is None else Target.of(output, overwrite=overwrite)
    reading = ReadOptions.parse(bands=bands, source_crs=source_crs, gsd_cm=gsd_cm)
    dataset = load_dataset(data, labels, aoi=aoi, class_field=class_field, reading=reading)
    inputs = [*dataset.files, *paths_among(model, predictions)]
    if target:
        target.check(inputs)
    if report is not None:
        check_target(Path(report), overwrite, inputs)

    mention_problems(dataset)
    split, scenes = dataset.to_score(split)
    if predictions is not None:
        subject = Path(predictions).name if isinstance(predictions, str | Path) else "predictions"
        scores = score(scenes, read_predictions(predictions, dataset, scenes), dataset.classes)
        thresholds = dict.fromkeys(dataset.classes, threshold or 0.0)
    else:
        loaded = model_for(model, None)
        card = loaded.card
        if all(card.index(name) is None for name in dataset.classes):
            raise InputError(
                f"The model {card.name} finds {', '.join(card.names)}, but the labels are "
                f"{', '.join(dataset.classes)}. Rename them with `classes` in a TOML source."
            )
        with progress_bar("Evaluating", progress) as bar:
            scores = score_on(loaded, scenes, device, bar.update)
        subject, thresholds = card.name, {c.name: threshold or c.threshold for c in card.classes}
    if not scores.classes:
        message = f"The {split} split of {dataset.name} has no label to score. Try $split all."
        raise InputError(message, "split")

    evaluation = Evaluation(subject, dataset.name, split, scores, thresholds, precision, recall)
    if target:
        target.write(outcome_layer(evaluation))
    if report is not None:
        from geodet.evaluation.report import write_report  # matplotlib is slow to import

        write_report(evaluation, Path(report), overwrite=overwrite)
    return evaluation
