"""Scores with the thresholds that they are read at, and their forms for people and programs."""

from dataclasses import dataclass
from typing import Any, Self

from geodet.evaluation.scoring import Scores
from geodet.models.card import Card


@dataclass(frozen=True)
class Evaluation:
    subject: str
    """The model or the file of predictions."""
    data: str
    split: str
    scores: Scores
    thresholds: dict[str, float]
    """For each class, where precision, recall, F1 and count error are read."""
    wanted_precision: float | None = None
    wanted_recall: float | None = None

    @classmethod
    def of_model(cls, scores: Scores, card: Card, data: str, split: str) -> Self:
        return cls(card.name, data, split, scores, {c.name: c.threshold for c in card.classes})

    @property
    def iou(self) -> str:
        """The kind of boxes that were compared."""
        return "rotated" if self.scores.rotated else "upright"

    @property
    def map50(self) -> float:
        return self.scores.map50

    @property
    def map(self) -> float:
        return self.scores.map

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        figures = {}
        for name, ranking in self.scores.classes.items():
            point = ranking.at(self.thresholds[name])
            by_centre = self.scores.by_centre[name].at(self.thresholds[name])
            advice = ranking.recommend(self.wanted_precision, self.wanted_recall)
            figures[name] = {
                "labels": ranking.labels,
                "ap50": ranking.ap50,
                "ap": ranking.ap,
                "threshold": point.threshold,
                "found": point.hits + point.false_alarms,
                "precision": point.precision,
                "recall": point.recall,
                "f1": point.f1,
                "count_error": point.count_error,
                "by_centre": {
                    key: getattr(by_centre, key)
                    for key in ("precision", "recall", "f1", "count_error")
                },
                "recommended": advice
                and {k: getattr(advice, k) for k in ("threshold", "precision", "recall", "f1")},
            }
        return figures

    def to_dict(self) -> dict[str, Any]:
        return {
            "subject": self.subject,
            "data": self.data,
            "split": self.split,
            "iou": self.iou,
            "map50": self.map50,
            "map": self.map,
            "classes": self.classes,
        }

    def table(self) -> list[list[str]]:
        """A header, a row a class, and the means."""
        header = ["class", "labels", "AP50", "AP50:95", "threshold", "precision", "recall", "F1"]
        rows = [[*header, "centre F1", "count", "recommended"]]
        for name, f in self.classes.items():
            advice = f["recommended"]
            rows.append(
                [
                    name,
                    str(f["labels"]),
                    *(f"{f[key]:.3f}" for key in ("ap50", "ap")),
                    f"{f['threshold']:.2f}",
                    *(f"{f[key]:.3f}" for key in ("precision", "recall", "f1")),
                    f"{f['by_centre']['f1']:.3f}",
                    f"{f['count_error']:+.1%}",
                    f"{advice['threshold']:.2f}" if advice else "out of reach",
                ]
            )
        return [*rows, ["mean", "", f"{self.map50:.3f}", f"{self.map:.3f}", *[""] * 7]]

    def card_entry(self, title: str | None = None) -> dict[str, Any]:
        classes = {
            name: {key: round(figures[key], 3) for key in ("labels", "ap50", "ap", "f1")}
            | {"centre_f1": round(figures["by_centre"]["f1"], 3)}
            | {"count_error": round(figures["count_error"], 3)}
            for name, figures in self.classes.items()
        }
        return {"set": title or f"{self.data}, {self.split}", "classes": classes}
