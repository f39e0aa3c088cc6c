"""Read the cells of an .xlsx workbook as text."""

import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from polycue.errors import InputError
from polycue.media.tables.rows import Row, count_nonblank_cells

MAX_UNCOMPRESSED_BYTES = 2**30
_EMPTY_CELL = re.compile(rb'<c r="[^<>]*?(?:/>|></c>)')


def is_workbook(path: Path) -> bool:
    """Return whether `path` has the suffix .xlsx, in any case."""
    return path.suffix.lower() == ".xlsx"


def read_worksheets(path: Path) -> dict[str, list[Row]]:
    """Return the non-blank rows of each visible worksheet that has any, by its name."""
    import openpyxl

    sheets = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            file = _remove_empty_cells(path)
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = enumerate(([_format_cell(cell) for cell in row] for row in sheet.rows), 1)
                if sheet.sheet_state == "visible":
                    sheets[sheet.title] = [row for row in rows if count_nonblank_cells(row[1])]
    except Exception as error:  # openpyxl propagates any error of zip and XML parsing.
        raise InputError(f"{path}: not a readable .xlsx workbook ({error})") from None
    return {name: rows for name, rows in sheets.items() if rows}


def _remove_empty_cells(path: Path) -> io.BytesIO:
    """Copy the workbook without cells that have only a format: they can be 16,384 in each row."""
    file = io.BytesIO()
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(file, "w") as copy:
        if sum(member.file_size for member in original.infolist()) > MAX_UNCOMPRESSED_BYTES:
            raise ValueError("it expands to over 1 GiB, the limit; save it as CSV")
        for name in original.namelist():
            data = original.read(name)
            copy.writestr(name, _EMPTY_CELL.sub(b"", data) if "worksheets/" in name else data)
    return file


def _format_cell(cell: Any) -> str:
    """Return a cell's displayed text: 7 with the number format `000` is `007`."""
    value = cell.value
    if isinstance(value, int | float) and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
