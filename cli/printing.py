"""Results go to stdout, and everything else to stderr."""

import json
import logging
import sys
from collections.abc import Sequence

from geodet.errors import Message

_FLAGS = {"from_model": "--from"}


def worded(text: object) -> str:
    """Text for the terminal, where a message's options are spelt as flags."""
    if isinstance(text, Message):
        return text.worded(lambda option: _FLAGS.get(option, f"--{option.replace('_', '-')}"))
    return str(text)


class LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return worded(record.msg) if isinstance(record.msg, Message) else record.getMessage()


def complain(error: Message) -> None:
    for line in worded(error).splitlines():
        print(f"Error: {line}", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=worded))


def print_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """Columns in line: the first `text_columns` to the left, and figures to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        aligned = (c.ljust(w) if index < text_columns else c.rjust(w) for index, (c, w) in cells)
        print("  ".join(aligned).rstrip())
