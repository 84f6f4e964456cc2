"""CSV files, written for spreadsheets and read as spreadsheets save them."""

import re
from pathlib import Path

import numpy as np
import pandas

from geodet.errors import InputError, reason
from geodet.vector.reading import input_errors

# Where text needs an apostrophe, for a spreadsheet not to run it.
_FORMULA_START = r"(?=[=+\-@\t\r])"
_SEPARATORS = ",;\t|"
# A space before three digits, or a point or comma that the other of the two follows.
_SURE_THOUSANDS_MARK = re.compile(r"\s(?=\d{3})|,(?=\d{3}[\d,]*\.)|\.(?=\d{3}[\d.]*,)")
_MAYBE_THOUSANDS = r"-?[1-9]\d{0,2},\d{3}"


def read_csv(path: Path) -> pandas.DataFrame:
    """Every column as text, under its name in lower case, indexed by a spreadsheet's row numbers.

    Empty rows are dropped, and so are the apostrophes that `write_csv` puts before formulas.
    """
    with input_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        header = next((line for line in file if line.strip()), "")
        file.seek(0)
        try:
            # Told of a header, pandas would take the surplus cells of long rows for an index.
            cells = pandas.read_csv(
                file,
                sep=max(_SEPARATORS, key=header.count),
                header=None,
                dtype=str,
                na_filter=False,
            )
        except pandas.errors.EmptyDataError as error:
            raise InputError(f"Cannot read {path}: it is empty.") from error
        except pandas.errors.ParserError as error:
            raise InputError(
                f"Cannot read {path}: {reason(error).rpartition('error: ')[2]}. The first line "
                "must be the header, and a value that holds the separator must be in quotes."
            ) from error
    cells = cells.set_axis(cells.index + 1).fillna("")
    cells = cells[(cells != "").any(axis=1)].replace(f"^'{_FORMULA_START}", "", regex=True)
    if cells.empty:
        raise InputError(f"Cannot read {path}: it is empty.")
    names = cells.iloc[0].str.strip().str.lower()
    named = names[names != ""]
    if len(twice := named[named.duplicated()]):
        raise InputError(f"{path} has two columns named {twice.iloc[0]!r}. Rename one.")
    return cells.iloc[1:][named.index].set_axis(named.tolist(), axis=1)


def write_csv(table: pandas.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.copy()
    text = table.select_dtypes(exclude=["number", "bool", "datetime"]).columns
    table[text] = table[text].replace(f"^{_FORMULA_START}", "'", regex=True)
    table.columns = table.columns.str.replace(f"^{_FORMULA_START}", "'", regex=True)
    content = table.to_csv(index=False)
    # Excel reads UTF-8 only after a byte order mark, which plain ASCII is better off without.
    path.write_text(content, "ascii" if content.isascii() else "utf-8-sig", newline="")


def numbers(
    column: pandas.Series, origin: str, low: float = -np.inf, high: float = np.inf
) -> pandas.Series:
    """A column as floats, with NaN for blanks. Text may have a decimal comma or a percent sign.

    Raises `InputError`, naming `origin` and the row, for a value that is no number from `low` to
    `high`, or whose comma could as well separate thousands.
    """

    def refuse(wrong: pandas.Series, problem: str) -> None:
        if wrong.any():
            row, value = next(iter(column[wrong].items()))
            raise InputError(f"{origin}, row {row}: {column.name} is {value!r}, {problem}.")

    if pandas.api.types.is_numeric_dtype(column):
        values = column.astype(float)
    else:
        text = column.fillna("").astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace(_SURE_THOUSANDS_MARK, "", regex=True)
        commas = text.str.contains(",", regex=False)
        if high >= 1000 and text[commas].str.fullmatch(_MAYBE_THOUSANDS).all():
            refuse(commas, "whose comma may mark decimals or thousands. Save it with a point only")
        digits = text.str.removesuffix("%").str.strip().str.replace(",", ".")
        values = pandas.to_numeric(digits, "coerce").astype(float)
        refuse(~np.isfinite(values) & (text != ""), "which is not a number. Write it like 12.345")
        values = values.mask(text.str.endswith("%"), values / 100)
    refuse((values < low) | (values > high), f"which is not from {low:g} to {high:g}")
    return values
