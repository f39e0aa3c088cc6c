"""A corrupted file gives an `InputError` or a valid result, never another exception."""

import math
import os
import random
import struct
from contextlib import suppress
from importlib import import_module

import numpy as np
import pytest

from polycue.corpus.draft import draft_manifest
from polycue.corpus.manifest import read_manifest
from polycue.corpus.recipes.registry import RECIPES
from polycue.errors import InputError
from polycue.media.tables.signals import read_signal
from polycue.records import Source
from polycue.scaffold.survey import infer_params
from polycue.settings import Stream
from tests.annotations.example_files import write_example_elan, write_example_textgrid

MUTANT_COUNT = int(os.environ.get("POLYCUE_FUZZ_ROUNDS", 120))
INSERTIONS = [
    *(bytes([byte]) for byte in b',;\t"\n\r :.-/\\{}0\0\xff'),
    *(b"nan", b"inf", b"1e308", b"-1e308", b"1e-320", b"9" * 400, b"time", b"subject", b"\n\n"),
    *(b"2024-13-45", b"0001-01-01", "²٣é".encode(), b"\xef\xbb\xbf", b"true", b"success"),
]
pytestmark = pytest.mark.filterwarnings("error")


def generate_mutants(data):
    rng = random.Random(0)
    for _ in range(MUTANT_COUNT):
        mutant = bytearray(data)
        for _ in range(rng.randint(1, 4)):
            position = rng.randrange(len(mutant) + 1)
            length = rng.choice([0, 0, 1, 1, 3, 12, 999])
            copy_start = rng.randrange(len(data))
            copied = data[copy_start : copy_start + 9]
            replacement = rng.choice([b"", copied, *rng.choices(INSERTIONS, k=3)])
            mutant[position : position + length] = replacement
        yield bytes(mutant)


def read_mutants(path, data, read_file):
    """Return the result of `read_file` for each accepted mutant. Some must pass, and some fail."""
    accepted = []
    for mutant in generate_mutants(data):
        path.write_bytes(mutant)
        with suppress(InputError):
            accepted.append(read_file())
    assert 0 < len(accepted) < MUTANT_COUNT
    return accepted


SIGNAL_FILES = {
    "plain.csv": b"time,x,y\n0,1.5,2\n0.1,,3\n0.2,4,5\n0.3,1,1\n",
    "german.csv": b"Titel\nTime (ms);x;ok\n0;1,5;true\n1.000;2,5;false\n2.000;3;true\n",
    "dated.csv": b"timestamp,x\n2024-01-01 10:00:00.1,1\n2024-01-01 10:00:00.2,2\n",
    "openface.csv": b"frame, face_id, timestamp, success, a\n1, 0, 0, 1, 2\n2, 0, 0.1, 0, 0\n",
    "bare.txt": b"1 2 3\n4 5 6\n7 8 9\n",
    "plain.htk": struct.pack(">iihH6f", 3, 100_000, 8, 9, *range(6)),
    "packed.htk": struct.pack(">iihH4f4h", 6, 100_000, 4, 0o2011, *[2.0] * 4, *range(4)),
}


@pytest.mark.parametrize("name", SIGNAL_FILES)
def test_corrupted_signal_is_rejected_or_valid(tmp_path, name):
    source = Source(tmp_path / name)
    stream = Stream(kind="signal", rate=10 if "bare" in name else None)
    for track in read_mutants(source.path, SIGNAL_FILES[name], lambda: read_signal(source, stream)):
        assert track.values.shape == (len(track.times), len(track.names))
        assert np.isfinite(track.values).all() and np.isfinite(track.times).all()
        assert (np.diff(track.times) > 0).all()


@pytest.mark.parametrize("name", ["recordings.csv", "annotations.csv", "a.eaf", "a.TextGrid"])
def test_corrupted_manifest_or_annotations_are_rejected_or_valid(tmp_path, name):
    write_example_elan(tmp_path)
    write_example_textgrid(tmp_path)
    (tmp_path / "a.csv").write_bytes(SIGNAL_FILES["plain.csv"])
    (tmp_path / "recordings.csv").write_text(
        "id,subject,split,label,wrist,wrist_offset,elan,praat\n"
        "a,p,train,x,a.csv,0.5,a.eaf,a.TextGrid\nb,q,test,y,a.csv,,,\n"
    )
    (tmp_path / "annotations.csv").write_text("recording,tier,start,end,label\na,t,0,1:02.5,x\n")

    def read_file():
        streams = infer_params(tmp_path)["streams"] if name == "recordings.csv" else {}
        return read_manifest(tmp_path, {key: Stream(**options) for key, options in streams.items()})

    for corpus in read_mutants(tmp_path / name, (tmp_path / name).read_bytes(), read_file):
        assert len({recording.id for recording in corpus.recordings}) == len(corpus.recordings)
        for recording in corpus.recordings:
            assert all(s.start <= s.end < math.inf for s in recording.segments)


@pytest.mark.parametrize(
    ("recipe", "name", "data"),
    [
        ("grid", "s1/a.align", b"0 100 sil\n100 200 bin\n"),
        ("chalearn", "Sample1_labels.csv", b"1,2,5\n20,7,9\n"),
        ("precog", "Seq1_1.csv", b"names\n" + (b"1 2 3;" * 20 + b"1\n") * 2),
        ("gesture_phase", "a1_raw.csv", b"x,phase\n1,Rest\n2,Hold\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_corrupted_recipe_labels_are_rejected_or_valid(touch_files, recipe, name, data):
    directory = touch_files("s1/a.mpg", "Sample1_skeleton.csv")
    (directory / "Sample1_data.csv").write_text("10,20,1\n")
    module = import_module(RECIPES[recipe])
    for corpus in read_mutants(directory / name, data, lambda: module.read(directory)):
        assert all(s.start < s.end for s in corpus.recordings[0].segments)


def test_corrupted_pattern_is_rejected_or_finds_subject(touch_files):
    directory = touch_files("clips/ann_nod_1.mp4")
    path = directory / "pattern"

    def read_file():
        return draft_manifest(directory, path.read_text(errors="replace"))

    assert all(
        row["subject"] for (row,) in read_mutants(path, b"{subject}_{label}_{take}", read_file)
    )
