"""Faults that a user can mend. Each message is one line: the cause, then the remedy."""


class GeodetError(Exception):
    """Base of every error that geodet raises on purpose."""


class UsageError(GeodetError, ValueError):
    """An option has a value that makes no sense."""


class InputError(GeodetError, ValueError):
    """Imagery, labels or a vector file cannot be used."""


class ModelError(GeodetError, ValueError):
    """A model is missing, damaged or cannot run here."""


class OutputError(GeodetError, OSError):
    """A result cannot be written safely."""


def reason(error: BaseException) -> str:
    """The root cause of a library's error, on one line."""
    while error.__cause__ is not None:
        error = error.__cause__
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return " ".join(text.split()).rstrip(".") or type(error).__name__
