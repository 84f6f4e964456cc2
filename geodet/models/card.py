"""What a model says about itself."""

import json
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from geodet.arrays import Floats
from geodet.errors import ModelError, UsageError
from geodet.network.architecture import Architecture

FORMAT_VERSION = 2
"""Format 2 added `Architecture.rotated` and the last three fields of `ClassInfo`.

Their defaults are right for format 1.
"""
_ROUND_NOUNS = ("tree", "palm", "crown", "shrub", "bush")


def class_key(name: str) -> str:
    """The form in which class names are compared: "Oak" and "oak " are one class."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def _forms(name: str) -> set[str]:
    """A class's name, and what its singular would be if it is an English plural."""
    key = class_key(name)
    endings = (("s", ""), ("es", ""), ("ies", "y"))
    return {key} | {key.removesuffix(old) + new for old, new in endings if key.endswith(old)}


@dataclass(frozen=True)
class ClassInfo:
    name: str
    threshold: float = 0.4
    diagonal_px: float | None = None
    """The median diagonal of its boxes at the model's scale: the ruler for unknown scales."""
    by_default: bool = True
    """False for a class too weak to run unless it is asked for by name."""
    definition: str = ""
    round: bool | None = None
    """Whether its objects are discs, with a diameter and no direction. None goes by its name."""
    aliases: list[str] = field(default_factory=list)
    """Other words that a user may ask for it by."""
    covers: list[str] = field(default_factory=list)
    """Kinds of it that the model does not tell apart, so that asking for one alone is refused."""

    @property
    def is_round(self) -> bool:
        if self.round is None:
            return any(form.endswith(_ROUND_NOUNS) for form in _forms(self.name))
        return self.round


@dataclass(frozen=True)
class Card:
    name: str
    classes: list[ClassInfo]
    architecture: Architecture | None = None
    """None for a model from another toolkit."""
    gsd_cm: float | None = None
    """The preferred ground resolution. Finer imagery is reduced to it."""
    coarsest_gsd_cm: float | None = None
    """Imagery up to this resolution is used as it is; coarser imagery is enlarged to it."""
    pixel_factor: float = 1.0
    """For a model with no `gsd_cm`: the factor by which every source is resized."""
    margin_px: int = 96
    """Context that a chip needs around its core."""
    largest_px: float | None = None
    """The longest box side that training covered, at the model's scale."""
    nms_iou: float = 0.4
    description: str = ""
    scores: list[dict[str, Any]] = field(default_factory=list)
    """One entry a scoring set: `{"set": ..., "classes": {name: {"ap50": ..., "ap": ...}}}`."""
    known_failures: list[str] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [info.name for info in self.classes]

    @property
    def rotated(self) -> bool:
        return self.architecture is not None and self.architecture.rotated

    @property
    def rotated_names(self) -> list[str]:
        """The classes whose boxes lie along their objects."""
        return [info.name for info in self.classes if self.rotated and not info.is_round]

    @property
    def scale_text(self) -> str:
        return (
            f"{self.gsd_cm:g} cm/px" if self.gsd_cm else f"{self.pixel_factor:.2f}x its own pixels"
        )

    def index(self, name: str) -> int | None:
        """The class that `name` means, if the model has it."""
        keys = [class_key(known) for known in self.names]
        return keys.index(class_key(name)) if class_key(name) in keys else None

    def asked_for(self, word: str) -> int | None:
        """Like `index`, but it also takes plurals and aliases.

        Raises a `UsageError` for a word that is only a part of some class.
        """
        if (index := self.index(word)) is not None:
            return index
        for index, info in enumerate(self.classes):
            if any(_forms(word) & _forms(name) for name in (info.name, *info.aliases)):
                return index
            if _forms(word) & set(map(class_key, info.covers)):
                raise UsageError(
                    f"The model {self.name} does not tell {word!r} from others of its kind. "
                    f"Ask for {info.name!r}: {info.definition}",
                    "classes",
                )
        return None

    def thresholds(
        self, classes: Iterable[str] | None = None, threshold: float | None = None
    ) -> Floats:
        """The lowest confidence to report for each class; infinite for classes left out."""
        wanted = {i for i, info in enumerate(self.classes) if info.by_default}
        if classes is not None:
            wanted = set()
            for name in classes:
                if (index := self.asked_for(name)) is None:
                    known = ", ".join(self.names)
                    raise UsageError(
                        f"The model {self.name} has no class {name!r}. It has: {known}.", "classes"
                    )
                wanted.add(index)
        own = [info.threshold if threshold is None else threshold for info in self.classes]
        return np.array([value if i in wanted else np.inf for i, value in enumerate(own)])

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, text: str | bytes, origin: str) -> Self:
        fields = json.loads(text)
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise ModelError(
                f"{origin} has model format {version}, and this geodet reads up to "
                f"{FORMAT_VERSION}. Upgrade geodet."
            )
        fields["classes"] = [ClassInfo(**info) for info in fields["classes"]]
        fields["architecture"] = Architecture(**fields["architecture"])
        return cls(**fields)
