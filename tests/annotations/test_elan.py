import time

import pytest

from polycue.annotations.reader import read_annotation_file
from polycue.errors import InputError
from tests.annotations.example_files import format_elan, list_intervals, write_example_elan


@pytest.fixture
def read_text(tmp_path):
    def read_text(text):
        (tmp_path / "a.eaf").write_text(text, encoding="utf-8")
        return read_annotation_file(tmp_path / "a.eaf").segments

    return read_text


def test_dependent_tiers_get_times_and_annotators_are_kept(tmp_path):
    file = read_annotation_file(write_example_elan(tmp_path))
    assert list_intervals(file.segments, "tier", "annotator") == [
        (1, 2, "onset", "phase", ""),
        (1, 2, "up", "parts", ""),
        (1, 3, "left", "hand", ""),
        (1, 3, "wave & smile", "gesture", "Ann"),
        (1.5, 3, "wave", "gesture 2", "Bo"),
        (2, 3, "apex", "phase", ""),
        (2, 3, "down", "parts", ""),
    ]
    assert file.time_origins == {"file:///C:/room.mp4": 0.5, "file:///C:/a b.mp4": 2}


@pytest.mark.parametrize(("units", "end"), [("PAL-frames", 12), ("NTSC-frames", 10.01)])
def test_frame_units_are_converted(read_text, units, end):
    (segment,) = read_text(format_elan({"t": [(0, 300, "x")]}, units=units))
    assert segment.end == pytest.approx(end)


def test_optional_attributes_and_arbitrary_ids_are_accepted(read_text):
    text = format_elan({"t": [(0, 500, "x")]}).replace('"a2"', '"only"').replace('"ts', '"slot.')
    text = text.replace("<HEADER", "<LICENSE>free</LICENSE><HEADER").replace("TIME_UNITS", "X")
    assert list_intervals(read_text(text)) == [(0, 0.5, "x")]


def test_unaligned_slot_of_independent_annotation_is_placed_by_time_order(read_text):
    text = format_elan({"t": [(0, 777, "x"), (2000, 3000, "y")]}).replace(' TIME_VALUE="777"', "")
    assert list_intervals(read_text(text)) == [(0, 1, "x"), (2, 3, "y")]


@pytest.mark.parametrize(("name", "label"), [("clips", ""), ("coded window", "x")])
def test_tightest_sampling_windows_mark_coded_time_in_other_tiers(read_text, name, label):
    tiers = {
        "context": [(0, 40_000, ""), (50_000, 90_000, "")],
        name: [(20_000, 30_000, label), (70_000, 80_000, label)],
        "gaze": [(21_000, 22_000, "away"), (79_000, 81_000, "toy")],
        "silent": [],
    }
    segments = read_text(format_elan(tiers, tier_attributes={"gaze": 'ANNOTATOR="Bo"'}))
    assert list_intervals([s for s in segments if s.tier == "gaze"], "annotator") == [
        (20, 30, "", "Bo"),
        (21, 22, "away", "Bo"),
        (70, 80, "", "Bo"),
        (79, 81, "toy", "Bo"),
    ]
    assert list_intervals(s for s in segments if s.tier == "silent") == [(20, 30, ""), (70, 80, "")]
    assert name not in {segment.tier for segment in segments}


@pytest.mark.parametrize(
    ("units", "attributes"),
    [([(0, 4000, "")], 'PARENT_REF="unit"'), ([(1000, 2000, "")], ""), ([(5000, 6000, "")], "")],
    ids=["parent", "same_intervals", "elsewhere"],
)
def test_unlabelled_segmentation_is_not_taken_for_windows(read_text, units, attributes):
    tiers = {"unit": units, "phase": [(1000, 2000, "stroke")]}
    segments = read_text(format_elan(tiers, tier_attributes={"phase": attributes}))
    assert list_intervals(s for s in segments if s.tier == "phase") == [(1, 2, "stroke")]


def test_coding_scheme_named_code_is_kept_if_a_file_has_one_of_its_labels(read_text):
    segments = read_text(format_elan({"code": [(0, 1000, "smile")], "Comments": []}))
    assert list_intervals(segments, "tier") == [(0, 0, "", "Comments"), (0, 1, "smile", "code")]


def test_tier_without_annotations_gives_unlabelled_point(read_text):
    assert list_intervals(read_text(format_elan({"t": []})), "tier") == [(0, 0, "", "t")]


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'<!DOCTYPE d [<!ENTITY e0 "x">{ENTITIES}]><d>&e10;</d>', "DOCTYPE"),
        ("<a>" * 1_000_000, "limit of 32"),
        (format_elan({"t": []}, tier_attributes={"t": 'PARENT_REF="t"'}), "limit of 32"),
        ("something else", "not a readable ELAN file"),
        ("version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
    ids=["entities", "nesting", "cycle", "text", "pointer"],
)
def test_invalid_document_is_rejected_quickly(read_text, text, cause):
    start_time = time.process_time()
    with pytest.raises(InputError, match=cause):
        read_text(text)
    assert time.process_time() - start_time < 1
