import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from pympi.Elan import Eaf
from textgrid import TextGrid

from polycue.export.predictions import write_predictions
from polycue.export.segments import build_segments
from polycue.records import Source
from tests.report.synthetic_results import make_class_predictions

RATE = 30000 / 1001
SPECIAL_LABEL = '<script> & "é" =1+1'
KINDS = {"phase": "segment", "word": "classify", "valence": "regress", "motion": "forecast"}


def make_interval_predictions(labels, start, end, confidence):
    rows = make_class_predictions([""] * len(labels), labels, confidence=confidence)
    return replace(rows, start=np.array(start, float), end=np.array(end, float))


@pytest.fixture
def exported(tmp_path):
    """The written paths, and each tier's expected (start, end, label, confidence) tuples."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 40, 300)
    labels, confidences = np.resize(["rest", "=1+1", SPECIAL_LABEL], 300), rng.uniform(0.3, 1, 300)
    frames = make_class_predictions(
        [""] * lengths.sum(),
        np.repeat(labels, lengths),
        confidence=np.repeat(confidences, lengths),
        rate=RATE,
    )
    boundaries = np.r_[0, np.cumsum(lengths)] / RATE
    results = {
        "phase": frames,
        "word": make_interval_predictions([SPECIAL_LABEL], [0], [boundaries[-1]], 0.5),
        "valence": make_interval_predictions(["-1.5"], [0], [2], np.nan),
        "motion": make_interval_predictions(["0.25"], [0], [0.1], np.nan),
    }
    segments = zip(boundaries, boundaries[1:], labels, confidences, strict=False)
    expected = {
        "phase": [segment for segment in segments if segment[2] != "rest"],
        "word": [(0, boundaries[-1], SPECIAL_LABEL, 0.5)],
        "valence": [(0, 2, "-1.5", None)],
    }
    media = [tmp_path / name for name in ("a.wav", "wrist.csv", "my é.MOV", "my é.MOV")]
    stem = tmp_path / "out" / "take.1"
    segments = {
        task: build_segments(rows, KINDS[task], background="rest") for task, rows in results.items()
    }
    paths = write_predictions(segments, KINDS, list(map(Source, media)), boundaries[-1], stem)
    assert [path.name for path in paths] == [
        f"take.1.{suffix}" for suffix in ("csv", "json", "eaf", "TextGrid")
    ]
    return paths, expected


def assert_segments_close(actual, expected):
    assert len(actual) == len(expected)
    for actual_segment, expected_segment in zip(actual, expected, strict=True):
        assert tuple(actual_segment) == pytest.approx(expected_segment, abs=0.00051)


def test_elan_file_is_fully_readable_by_pympi(exported):
    paths, expected = exported
    document = Eaf(str(paths[2]))
    assert set(document.tiers) == {*expected, "phase confidence", "word confidence"}
    for tier, segments in expected.items():
        confidences = {}
        if segments[0][3] is not None:
            references = document.get_annotation_data_for_tier(f"{tier} confidence")
            confidences = {start: float(value) for start, _, value, _ in references}
        actual = document.get_annotation_data_for_tier(tier)
        actual = [
            (start / 1000, end / 1000, label, confidences.get(start))
            for start, end, label in actual
        ]
        assert_segments_close(actual, segments)


def test_elan_file_links_video_before_audio(exported, tmp_path):
    video, audio = Eaf(str(exported[0][2])).media_descriptors
    assert video["MEDIA_URL"] == f"file://{tmp_path.resolve()}/my é.MOV"
    assert (video["RELATIVE_MEDIA_URL"], video["MIME_TYPE"]) == ("../my é.MOV", "video/quicktime")
    assert (audio["RELATIVE_MEDIA_URL"], audio["MIME_TYPE"]) == ("../a.wav", "audio/x-wav")


def test_textgrid_is_fully_readable_by_independent_library(exported):
    paths, expected = exported
    tiers = {tier.name: [i for i in tier if i.mark] for tier in TextGrid.fromFile(str(paths[3]))}
    assert set(tiers) == {*expected, "phase confidence", "word confidence", "polycue"}
    for tier, segments in expected.items():
        confidences = {i.minTime: float(i.mark) for i in tiers.get(f"{tier} confidence", [])}
        actual = [(i.minTime, i.maxTime, i.mark, confidences.get(i.minTime)) for i in tiers[tier]]
        assert_segments_close(actual, segments)


def test_csv_and_json_contain_every_task_but_forecasts(exported):
    paths, expected = exported
    tasks = json.loads(paths[1].read_text("utf-8"))["tasks"]
    with paths[0].open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file))
    assert {row["task"] for row in table} == tasks.keys() == expected.keys()
    for task, segments in expected.items():
        keys = "start", "end", "label", "confidence"
        assert all(row.keys() == {*keys, "reason"} for row in tasks[task]["predictions"])
        assert_segments_close(
            [[row[key] for key in keys] for row in tasks[task]["predictions"]], segments
        )
        labels = [row["label"] for row in table if row["task"] == task]
        assert labels == ["'=1+1" if segment[2] == "=1+1" else segment[2] for segment in segments]


def test_tiers_are_trimmed_at_overlaps_and_negative_times(tmp_path):
    rows = make_interval_predictions("abc", [-0.5, 1, 2], [2, 3, 4], 0.9)
    paths = write_predictions(
        {"word": build_segments(rows, "classify")}, KINDS, [], 4, tmp_path / "x"
    )
    actual = Eaf(str(paths[2])).get_annotation_data_for_tier("word")
    assert actual == [(0, 1500, "a"), (1500, 2500, "b"), (2500, 4000, "c")]
    assert [i.mark for i in TextGrid.fromFile(str(paths[3]))[0]] == ["a", "b", "c"]


def test_background_only_recording_gives_empty_files(tmp_path):
    segments = build_segments(make_class_predictions([""] * 3, "---"), "segment", background="-")
    paths = write_predictions({"phase": segments}, KINDS, [], 3, tmp_path / "x")
    assert paths[0].read_text() == "task,start,end,label,confidence,reason,checksum\n"
    assert Eaf(str(paths[2])).get_annotation_data_for_tier("phase") == []
    assert TextGrid.fromFile(str(paths[3]))[0].maxTime == 3
