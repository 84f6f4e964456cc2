"""Results go to stdout, and everything else to stderr."""

import json
import sys
from collections.abc import Sequence


def complain(message: str) -> None:
    for line in message.splitlines():
        print(f"Error: {line}", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """Columns in line: the first `text_columns` to the left, and figures to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        aligned = (c.ljust(w) if index < text_columns else c.rjust(w) for index, (c, w) in cells)
        print("  ".join(aligned).rstrip())
