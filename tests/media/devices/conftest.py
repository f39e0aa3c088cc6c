import pytest

from polycue.media.tables.signals import read_signal_table
from polycue.records import Source
from polycue.settings import Stream
from tests.media.devices.example_files import build_example


@pytest.fixture
def write_file(tmp_path):
    """A function that writes `content`, by default the example of that name."""

    def write(name, content=None):
        content = build_example(name) if content is None else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def read_table(write_file):
    """A function that writes a file as `write_file` does, and reads it with a stream's options."""

    def read(name, content=None, kind="signal", **options):
        return read_signal_table(Source(write_file(name, content)), Stream(kind=kind, **options))

    return read
