"""The result of a detection run."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import geopandas
import pandas

from geodet.detection.findings import Findings
from geodet.results.mapping import stacked
from geodet.version import VERSION


@dataclass(frozen=True)
class Run:
    objects: geopandas.GeoDataFrame
    """Each object once: on the map if any input is, and otherwise in pixels."""
    findings: list[Findings]
    model: str
    thresholds: dict[str, float]
    """For each class that was searched for."""
    companions: dict[str, pandas.DataFrame] = field(default_factory=dict)
    """Further layers, by the suffixes in `vector.reading.COMPANIONS`."""

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(self.objects["class"].tolist())
        return {name: found[name] for name in self.thresholds}

    @property
    def errors(self) -> list[str]:
        return [each.error for each in self.findings if each.error]

    @property
    def unlocated(self) -> int:
        return len(self.companions.get("unlocated", ()))

    def with_unlocated(self) -> geopandas.GeoDataFrame:
        """`objects`, followed by rows with no geometry for the boxes that could not be placed."""
        if not self.unlocated:
            return self.objects
        return stacked(self.objects, self.companions["unlocated"])

    def metadata(self) -> dict[str, str]:
        levels = self.thresholds
        each = ", ".join(f"{name}={level:g}" for name, level in levels.items())
        shared = len(set(levels.values())) == 1
        threshold = f"{min(levels.values()):g}" if shared else each
        return {"model": self.model, "threshold": threshold, "geodet_version": VERSION}

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "model": self.model,
            "thresholds": self.thresholds,
            "counts": self.counts,
            "total": len(self.objects),
            "unlocated": self.unlocated,
            "sources": [
                {
                    "source": each.input.name,
                    "status": each.status,
                    "boxes": len(each.detections),
                    "gsd_cm": each.scale and each.scale.mean_cm,
                    "gsd_basis": each.scale and each.scale.basis,
                    "reason": each.error or each.input.skip or each.unplaced,
                }
                for each in self.findings
            ],
        }
