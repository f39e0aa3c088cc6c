"""Split cells such as `(0.4, 0.6)`, as Tobii's SDK, Unity and PsychoPy write them."""

import re

import numpy as np

from polycue.media.tables.columns import Column

MAX_COMPONENTS = 64
MAX_VALUES = 2**26
"""A column that would give more numbers stays text."""
_COMPONENT = r"(?:[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?|nan)"
_VECTOR = re.compile(
    rf"[(\[] *{_COMPONENT}(?:(?:, *| +){_COMPONENT}){{1,{MAX_COMPONENTS - 1}}} *[)\]]", re.I
)


def is_vector(cell: str) -> bool:
    """Return whether `cell` is 2 to `MAX_COMPONENTS` numbers in brackets."""
    # `(0,98)` is a number with a decimal comma.
    return bool(_VECTOR.fullmatch(cell)) and not re.fullmatch(r"\(-?\d+,\d+\)", cell)


def split_vectors(column: Column) -> list[Column]:
    """Return a column for each component if most non-empty cells are vectors of one length.

    Up to four components are named `x`, `y`, `z` and `w`. Any other column is returned as it is.
    """
    cells = column.values if column.is_text else ()
    texts = [cell.strip() for cell in cells[:1000] if isinstance(cell, str)]
    if 2 * sum(map(is_vector, texts)) <= len(texts):
        return [column]
    vectors = {
        index: cell.strip()[1:-1].replace(",", " ").split()
        for index, cell in enumerate(cells)
        if isinstance(cell, str) and is_vector(cell.strip())
    }
    length, *other_lengths = set(map(len, vectors.values()))
    if other_lengths or len(cells) * length > MAX_VALUES:
        return [column]
    values = np.full((len(cells), length), np.nan)
    values[list(vectors)] = np.array(list(vectors.values()), float)
    suffixes = "xyzw" if length <= 4 else range(length)
    return [
        Column(f"{column.name}_{suffix}", component)
        for suffix, component in zip(suffixes, values.T, strict=False)
    ]
