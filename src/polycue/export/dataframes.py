"""Cells of text as DataFrame columns: numbers become numeric, and codes stay text."""

from collections.abc import Container
from typing import IO

import pandas as pd

from polycue.export.table import escape_formula

NAME_COLUMNS = ("recording", "subject", "group", "label", "class", "coder", "stream", "feature")
"""These stay text even if every name is a number."""


def read_result_table(file: IO[bytes]) -> pd.DataFrame:
    """Read a `file` of `write_table`, without the apostrophes that `escape_formula` added."""
    table = pd.read_csv(file, dtype=str, keep_default_na=False, na_values=[""])
    table = table.map(_unescape_formula, na_action="ignore").rename(columns=_unescape_formula)
    return parse_numeric_columns(table, set(table.columns) - set(NAME_COLUMNS))


def parse_numeric_columns(table: pd.DataFrame, names: Container[str]) -> pd.DataFrame:
    """Convert each of the text columns `names` that holds only numbers. An empty cell is NaN.

    A column with a leading zero, as in `007`, holds codes and stays text.
    """
    table = table.copy()
    for name in (name for name in table.columns if name in names):
        cells = table[name].astype(str).mask(table[name] == "")
        numbers = pd.to_numeric(cells, errors="coerce")
        is_numeric = numbers.count() == cells.count() and not cells.str.match(r"0\d").any()
        table[name] = numbers if is_numeric else cells
    return table


def _unescape_formula(text: str) -> str:
    return text[1:] if escape_formula(text[1:]) == text else text
