"""A damaged file gives a table or an `InputError`, never another exception."""

import contextlib
import random

import pytest

from polycue.errors import InputError
from polycue.media.devices import limits
from polycue.media.devices.registry import read_device_file
from polycue.settings import Stream
from tests.media.devices.example_files import (
    BINARY_BUILDERS,
    TEXT_FILES,
    build_example,
    build_sleap,
)

CASE_COUNT = 40
INSERTIONS = [
    b",",
    b"\n",
    b'"',
    b"'",
    b"\t",
    b";",
    b"-",
    b"1e999",
    b"nan",
    b"0",
    b"9" * 30,
    b"\xff",
]


def mutate(data, rng):
    for _ in range(rng.randint(1, 3)):
        start, lines = rng.randrange(len(data) + 1), data.splitlines(keepends=True) or [b""]
        index = rng.randrange(len(lines))
        data = rng.choice(
            [
                data[:start],
                data[:start] + data[start + rng.randint(1, 20) :],
                data[:start] + rng.choice(INSERTIONS) + data[start:],
                data[:start] + rng.randbytes(1) + data[start + 1 :],
                b"".join(lines[:index] + lines[index + 1 :]),
                b"".join(lines[: index + 1] + lines[index:]),
            ]
        )
    return data


@pytest.mark.parametrize("name", [*TEXT_FILES, *BINARY_BUILDERS])
def test_damaged_file_is_read_or_refused(write_file, name):
    data, rng = build_example(name), random.Random(name)
    for _ in range(CASE_COUNT):
        stream = Stream(kind=rng.choice(["signal", "skeleton", "tracker"]))
        with contextlib.suppress(InputError):
            for samples in read_device_file(write_file(name, mutate(data, rng)), stream) or ():
                assert samples.values.shape[1] == len(samples.names)


@pytest.mark.parametrize("name", ["ACC.csv", "night.edf", "session.xdf", "gait.c3d", "analysis.h5"])
def test_file_over_the_value_limit_is_refused(read_table, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_VALUES", 10)
    with pytest.raises(InputError, match="the limit is 10"):
        read_table(name)


def test_too_many_columns_or_tracks_are_refused(read_table):
    with pytest.raises(InputError, match="20,000 columns at most"):
        read_table("a.csv", "scorer" + ",net" * 20_000 + "\nbodyparts,paw\n")
    with pytest.raises(InputError, match="the limit is 2,000"):
        read_table("a.csv", build_sleap(*((f"track_{i}", i, 1) for i in range(2001))))
