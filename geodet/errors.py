"""Faults that a user can mend. Each message is one line: the cause, then the remedy."""

from collections.abc import Callable, Sequence


class Message:
    """Text for a user, with the options that it concerns.

    Options go by their Python keywords, and stand in the text after a `$`. Each interface spells
    them in its own way.

    >>> message = Message("Pass $gsd_cm.", "gsd_cm")
    >>> str(message), message.worded(str.upper)
    ('Pass gsd_cm.', 'Pass GSD_CM.')
    """

    def __init__(self, template: str, *options: str) -> None:
        self.template = template
        self.options = options

    def __str__(self) -> str:
        return self.worded(str)

    @staticmethod
    def around(text: str, inner: "Message | str") -> "Message":
        """`text`, with another message in place of its last `{}`."""
        inner = inner if isinstance(inner, Message) else Message(inner)
        before, _, after = text.rpartition("{}")
        return Message(before + inner.template + after, *inner.options)

    @property
    def option(self) -> str | None:
        """The option that it chiefly concerns, if any."""
        return self.options[0] if self.options else None

    def worded(self, spell: Callable[[str], str]) -> str:
        """The text, with each option's keyword put through `spell`."""
        text = self.template
        for option in self.options:
            text = text.replace(f"${option}", spell(option))
        return text


class GeodetError(Message, Exception):
    """Base of every error that geodet raises on purpose."""

    def __init__(self, template: str, *options: str) -> None:
        super().__init__(template, *options)
        self.args = (str(self),)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle by attributes, whatever a subclass's constructor takes."""
        return _blank, (type(self),), vars(self) | {"args": self.args}


class UsageError(GeodetError, ValueError):
    """An option is unknown, or has a value that makes no sense."""


class InputError(GeodetError, ValueError):
    """Imagery, labels or a vector file cannot be used."""


class ModelError(GeodetError, ValueError):
    """A model is missing, damaged or cannot run here."""


class OutputError(GeodetError, OSError):
    """A result cannot be written safely."""


class SourcesError(InputError):
    """Several sources failed. `errors` has the cause for each."""

    def __init__(self, errors: list[InputError]) -> None:
        for error in errors:  # importing Dask makes pickles hold causes, and GDAL's do not load
            error.__cause__ = error.__context__ = None
        self.errors = errors
        options = (option for error in errors for option in error.options)
        super().__init__("\n".join(error.template for error in errors), *dict.fromkeys(options))


def some_of(names: Sequence[str]) -> str:
    """A list of any length, short enough for a message."""
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"


def reason(error: BaseException) -> str:
    """The root cause of a library's error, on one line."""
    while error.__cause__ is not None:
        error = error.__cause__
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return " ".join(text.split()).rstrip(".") or type(error).__name__


def _blank(kind: type[GeodetError]) -> GeodetError:
    return kind.__new__(kind)
