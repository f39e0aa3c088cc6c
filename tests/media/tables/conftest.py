import pytest

from polycue.media.tables.signals import read_signal_table, read_signal_tables
from polycue.records import Source
from polycue.settings import Stream


@pytest.fixture
def write_table(tmp_path):
    """A function that writes lines, or rows of cells, and returns their `Source`."""

    def write_rows(*rows):
        lines = (row if isinstance(row, str) else ",".join(map(str, row)) for row in rows)
        (tmp_path / "s.csv").write_text("\n".join(lines) + "\n")
        return Source(tmp_path / "s.csv")

    return write_rows


@pytest.fixture
def read_rows(write_table):
    """A function from rows and stream options to a `SignalTable`."""
    return lambda *rows, **options: read_signal_table(
        write_table(*rows), Stream(kind="signal", **options)
    )


@pytest.fixture
def read_people(write_table):
    """A function from rows and stream options to the `SignalTable` of each person."""
    return lambda *rows, **options: read_signal_tables(
        write_table(*rows), Stream(kind="signal", **options)
    )
