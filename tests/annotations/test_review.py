"""Predictions that are listed as labels."""

import csv
import re
from dataclasses import replace

import pytest
from pympi.Elan import Eaf

from polycue.annotations.reader import read_annotation_file
from polycue.corpus.manifest import read_manifest
from polycue.errors import InputError
from polycue.export.predictions import write_predictions
from polycue.records import Segment, Source
from tests.annotations.example_files import format_elan, list_intervals
from tests.corpus.test_fuzz import read_mutants

SUFFIXES = ["csv", "eaf", "TextGrid"]
KINDS = dict.fromkeys(("act", "act confidence", "none"), "segment") | {"mood": "regress"}
ACTS = [Segment(n + 1 / 3, n + 0.9, f"act{n}", confidence=0.75) for n in range(4)]
PREDICTIONS = {"act": ACTS, "none": [], "mood": [Segment(0, 9, "1.0")]}


def write_outputs(directory, suffix, predictions=PREDICTIONS):
    """Write the predictions, and keep only the file with `suffix`."""
    for path in write_predictions(predictions, KINDS, [], 40, directory / "a"):
        if path.suffix != f".{suffix}":
            path.unlink()
    return directory / f"a.{suffix}"


def read_corpus(path, confirmed=""):
    manifest = f"id,subject,labels,labels_confirmed\na,p,{path.name},{confirmed}\n"
    (path.parent / "recordings.csv").write_text(manifest)
    return read_manifest(path.parent, {})


def list_labels(path, confirmed=""):
    return [segment.label for segment in read_corpus(path, confirmed).recordings[0].segments]


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def save_again(path):
    """Rewrite the file as another program does, without changing an annotation."""
    if path.suffix == ".eaf":
        Eaf(str(path)).to_file(str(path))
    elif path.suffix == ".TextGrid":
        import parselmouth

        parselmouth.read(str(path)).save_as_short_text_file(str(path))
    else:
        header, *rows = csv.reader(path.read_text().splitlines())
        text = "".join(f"{';'.join(row)}\n" for row in (header, *reversed(rows)))
        path.write_text(text.replace(";1.0;", ";1;").replace(".", ","))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_uncorrected_predictions_are_no_labels_even_if_saved_again(tmp_path, suffix):
    path = write_outputs(tmp_path, suffix)
    for _ in range(2):
        corpus = read_corpus(path)
        assert corpus.recordings[0].segments == () and corpus.recordings[0].columns == {}
        assert "unconfirmed predictions are not used" in corpus.notes[0]
        save_again(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_correction_confirms_only_its_own_tier(tmp_path, suffix):
    path = write_outputs(tmp_path, suffix)
    replace_text(path, "act1", "fixed")
    save_again(path)
    segments = read_corpus(path).recordings[0].segments
    assert [(s.label, s.confidence) for s in segments] == [
        (label, None) for label in ("act0", "fixed", "act2", "act3")
    ]
    assert list_labels(path, "no") == []


@pytest.mark.parametrize("label", ["act0", "act2", "act3"])
def test_deletion_is_a_correction(tmp_path, label):
    path = write_outputs(tmp_path, "csv")
    path.write_text(re.sub(f".*{label}.*\n", "", path.read_text()))
    assert list_labels(path) == [act.label for act in ACTS if act.label != label]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_predictions_long_after_the_last_correction_are_uncoded(tmp_path, suffix):
    acts = [Segment(n, n + 0.5, f"act{n}x", confidence=0.5) for n in range(1, 30)]
    path = write_outputs(tmp_path, suffix, {"act": acts})
    replace_text(path, "act2x", "fixed")
    corpus = read_corpus(path)
    expected = [(1, 1.5, "act1x"), (1, 2.5, ""), (2, 2.5, "fixed")]
    assert list_intervals(corpus.recordings[0].segments) == expected
    assert "after the last correction" in corpus.notes[0]
    assert len(list_labels(path, "yes")) == len(acts)


def test_prediction_without_checksums_is_a_question_unless_confirmed(tmp_path):
    (tmp_path / "a.csv").write_text("task,start,end,label,confidence\nact,0,1,nod,0.812345\n")
    (tmp_path / "b.csv").write_text("task,start,end,label,confidence\nmood,0,1,3.25,\n")
    tiers = {"act": [(0, 1000, "nod")], "act confidence": [(0, 1000, "0.812")]}
    (tmp_path / "c.eaf").write_text(format_elan(tiers))
    for name, label in (("a.csv", "nod"), ("b.csv", "3.25"), ("c.eaf", "nod")):
        with pytest.raises(InputError, match=r"has a coder checked them\?.*labels_confirmed"):
            read_corpus(tmp_path / name)
        assert list_labels(tmp_path / name, "yes") == [label]
        assert list_labels(tmp_path / name, "no") == []


def test_prediction_without_checksums_is_compared_with_its_json_file(tmp_path):
    write_outputs(tmp_path, "json", {"act": ACTS})
    rows = "".join(f"act,{s.start:.6f},{s.end},{s.label},0.75\n" for s in ACTS)
    (path := tmp_path / "a.csv").write_text(f"task,start,end,label,confidence\n{rows}")
    assert list_labels(path) == []
    replace_text(path, "act3", "fixed")
    assert list_labels(path) == ["act0", "act1", "act2", "fixed"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_overlaps_points_and_gaps_are_read_back(tmp_path, suffix):
    acts = [(0.5, 4, "play"), (1, 2, "=talk"), (1.5, 5, "walk"), (3, 3, "clap"), (3, 3, "tap")]
    predictions = {
        "act": [Segment(*act, confidence=0.5) for act in acts] + [Segment(6, 9, "", reason="gap")],
        "act confidence": [Segment(0, 1, "0.250", confidence=0.5)],
    }
    path = write_outputs(tmp_path, suffix, predictions)
    if suffix != "csv":
        save_again(path)
    expected = sorted([(0, 1, "0.250", "act confidence"), *((*act, "act") for act in acts)])
    assert list_intervals(read_annotation_file(path).segments, "tier") == expected
    assert "gap" in path.read_text()
    assert list_labels(path) == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_corrupted_predictions_are_rejected_or_valid(tmp_path, suffix):
    path = write_outputs(tmp_path, suffix)
    for corpus in read_mutants(path, path.read_bytes(), lambda: read_corpus(path)):
        assert all(s.start <= s.end and s.confidence is None for s in corpus.recordings[0].segments)


def test_ratings_beside_predictions_without_checksums_are_predictions_too(tmp_path):
    tiers = {"act": [(0, 9, "nod")], "act confidence": [(0, 9, "0.812")], "mood": [(0, 9, "2.5")]}
    (tmp_path / "a.eaf").write_text(format_elan(tiers | {"none": []}))
    assert list_labels(tmp_path / "a.eaf", "no") == []


def test_corrections_join_the_tier_that_their_task_is_named_after(tmp_path):
    write_predictions({"head_turn": ACTS}, {"head_turn": "segment"}, [], 9, tmp_path / "a")
    (tmp_path / "annotations.csv").write_text("start,end,tier,label\n7,8,Head turn,left\n")
    segments = read_corpus(tmp_path / "a.eaf", "yes").recordings[0].segments
    assert [segment.tier for segment in segments] == ["Head turn"] * 5


def test_elan_tiers_have_distinct_names_and_no_overlaps(tmp_path):
    acts = [*ACTS, replace(ACTS[0], end=3, label="long"), Segment(2, 2, "clap")]
    path = write_outputs(tmp_path, "eaf", {"act": acts, "act confidence": ACTS})
    names = re.findall(r'TIER_ID="(.*?)"', path.read_text())
    assert len(names) == len(set(names)) == 7
    document = Eaf(str(path))
    for name in names:
        times = [time for row in document.get_annotation_data_for_tier(name) for time in row[:2]]
        assert times == sorted(times) and all(map(int.__lt__, times[::2], times[1::2], strict=True))


@pytest.mark.parametrize("suffix", ["MTS", "m2ts", "mxf", "3gp"])
def test_camcorder_file_is_linked_as_video_under_its_own_name(tmp_path, suffix):
    (link := tmp_path / f"take.{suffix}").symlink_to(tmp_path / "annex-object")
    paths = write_predictions({}, KINDS, [Source(link, -1.5)], 1, tmp_path / "a")
    (descriptor,) = Eaf(str(paths[2])).media_descriptors
    assert (descriptor["MIME_TYPE"], descriptor["TIME_ORIGIN"]) == ("video/*", "1500")
    assert descriptor["RELATIVE_MEDIA_URL"] == f"./{link.name}"
