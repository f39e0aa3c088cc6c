import pytest

from polycue.annotations.reader import read_annotation_file
from polycue.errors import InputError
from tests.annotations.example_files import TEXTGRID_TEXT, list_intervals
from tests.corpus.test_fuzz import read_mutants


@pytest.mark.parametrize("form", ["text", "short text", "chronological text", "binary"])
@pytest.mark.parametrize("label", ['say "a" ! 5 <x>', "tʰ\n😀 = 2"])
def test_every_form_that_praat_writes_is_read(tmp_path, form, label):
    from parselmouth.praat import call

    grid = call("Create TextGrid", -1.5, 4, "word word beat", "beat")
    for time in (3e-05, 2.125):
        call(grid, "Insert boundary", 1, time)
    for tier, interval, text in ((1, 1, "early"), (1, 3, label), (2, 1, "all")):
        call(grid, "Set interval text", tier, interval, text)
    call(grid, "Insert point", 3, 0.75, "H*")
    call(grid, "Insert point", 3, 1.75, "")
    call(grid, f"Save as {form} file", str(tmp_path / "a.TextGrid"))
    assert list_intervals(read_annotation_file(tmp_path / "a.TextGrid").segments, "tier") == [
        (-1.5, 3e-05, "early", "word"),
        (-1.5, 4, "all", "word (2)"),
        (0.75, 0.75, "H*", "beat"),
        (1.75, 1.75, "beat", "beat"),
        (2.125, 4, label, "word"),
    ]


@pytest.mark.parametrize("form", ["chronological text", "binary"])
def test_corrupted_file_is_rejected_or_valid(tmp_path, form):
    from parselmouth.praat import call

    grid, path = call("Create TextGrid", 0, 4, "word beat", "beat"), tmp_path / "a.TextGrid"
    call(grid, "Set interval text", 1, 1, "all")
    call(grid, "Insert point", 2, 1, "x")
    call(grid, f"Save as {form} file", str(path))
    for file in read_mutants(path, path.read_bytes(), lambda: read_annotation_file(path)):
        assert all(isinstance(segment.label, str) for segment in file.segments)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_missing_final_newline_are_accepted(tmp_path, encoding):
    path = tmp_path / "a.TextGrid"
    path.write_bytes(TEXTGRID_TEXT.strip().replace("\n", "\r\n").encode(encoding))
    segments = read_annotation_file(path).segments
    assert list_intervals(segments) == [(1.25, 3, 'café "x"'), (2, 2, "x")]


@pytest.mark.parametrize(
    "text",
    [
        "something else",
        TEXTGRID_TEXT[:-20],
        TEXTGRID_TEXT.replace("size = 2", "size = 1", 1),
        TEXTGRID_TEXT.replace("size = 2", "size = 99999999999", 1),
    ],
    ids=["text", "truncated", "surplus", "huge_count"],
)
def test_incomplete_file_is_rejected(tmp_path, text):
    (tmp_path / "a.TextGrid").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match="TextGrid: not a readable TextGrid"):
        read_annotation_file(tmp_path / "a.TextGrid")
