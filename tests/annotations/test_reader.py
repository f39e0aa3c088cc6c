"""Tables, subtitles and RTTM: detection, reading and fuzzing."""

import math
import os
from pathlib import Path

import pytest

from polycue.annotations.free_text import is_free_text
from polycue.annotations.ranges import parse_ranges
from polycue.annotations.reader import (
    MAX_FILE_BYTES,
    TextOptions,
    detect_annotation_format,
    list_recording_names,
    read_annotation_file,
)
from polycue.corpus.manifest import read_manifest
from polycue.errors import InputError
from tests.annotations.example_files import list_intervals
from tests.corpus.test_fuzz import read_mutants

EXPECTED = [(1.5, 4, "nod"), (62.25, 65, "shake")]
ELAN_COMMENT = '"#file:///D:/a.mp4 -- offset: 0, duration: 00:02:00.000 / 120.000 / 120000"\n\n'
FILES = {
    "sheet.csv": (
        "annotation table",
        "Head coding, study 2\n\nVideo;Behaviour;Onset;Offset;Coder;Notes\n;;(s);(s);;\n"
        "a.mp4;nod;1,5;4;AB;unsure\n;shake;1:02,25;65;;\nTotal;;;5,25;;\n",
    ),
    "duration.csv": (
        "annotation table",
        "StartTime (ms),Duration (ms),Head\n1500,2500,nod\n62250,2750,shake\n",
    ),
    "suffixes.csv": ("annotation table", "from,to,code\n1.5 s,4000 ms,nod\n1m2.25s,65s,shake\n"),
    "frames.csv": (
        "annotation table",
        "start_frame,end_frame,fps,action\n30,80,20,nod\n00:01:02:05,1300,20,shake\n",
    ),
    "timedelta.csv": (
        "annotation table",
        "start,end,label\n0 days 00:00:01.500000,0 days 00:00:04,nod\n"
        "0 days 00:01:02.250000,0 days 00:01:05,shake\n",
    ),
    "log.csv": (
        "annotation table",
        "Task,Time,Behaviour,Event\nplay,1.5,nod,start\nplay,4,nod,end\n"
        "play,62.25,shake,start\nplay,65,shake,end\n",
    ),
    "headerless.csv": ("annotation table", "a.wav,1.5,4,nod\na.wav,62.25,65,shake\n"),
    "sub-1_events.tsv": (
        "BIDS events",
        "onset\tduration\ttrial_type\tresponse_time\tstim_file\n1.5\t2.5\tnod\t0.4\tx.png\n"
        "9\t1\tn/a\tn/a\tn/a\n62.25\t2.75\tshake\tn/a\ty.png\n",
    ),
    "audacity.txt": (
        "Audacity labels",
        "1.500000\t4.000000\tnod\n\\\t100.000000\t900.000000\n62.250000\t65.000000\tshake\n",
    ),
    "elan.txt": (
        "ELAN export",
        f"{ELAN_COMMENT}head\t\t00:00:01.500\t1.5\t00:00:04.000\t4.0\t00:00:02.500\t2.5\tnod\n"
        "head\t\t00:01:02.250\t62.25\t00:01:05.000\t65.0\t00:00:02.750\t2.75\tshake\n",
    ),
    "elan_ms.txt": (
        "ELAN export",
        "head\tP1\t1500\t4000\tnod\ta.eaf\nhead\tP1\t62250\t65000\tshake\ta.eaf\n",
    ),
    "elan_wide.csv": (
        "ELAN export",
        f'{ELAN_COMMENT}"Begin Time - ss.msec","Begin Time - PAL","End Time - ss.msec","yes","no"\n'
        '1.5,00:00:01:12,4.0,"nod [a1]",\n62.25,00:01:02:06,65.0,,"shake"\n',
    ),
    "boris_aggregated.csv": (
        "BORIS",
        "Observation id,Time offset (s),Start time,Subject,Behavior,Behavior type,Start (s),"
        "Stop (s),Duration (s)\no,10,2000-01-01T00:00:00,No focal subject,nod,STATE,11.5,14,2.5\n"
        "o,10,2000-01-01T00:00:00,No focal subject,shake,STATE,72.25,75,2.75\n",
    ),
    "boris_tabular.csv": (
        "BORIS",
        "Observation id,Time offset (s),Subject,Behavior,Behavior type,Time,Media file name\n"
        "o,0,,nod,START,1.500,a.mp4\no,0,,nod,STOP,4.000,a.mp4\n"
        "o,0,,shake,START,62.250,a.mp4\no,0,,shake,STOP,65.000,a.mp4\n",
    ),
    "boris_7.tsv": (
        "BORIS",
        "Observation id\to\t\t\nPlayer #1\ta.mp4\t\t\nTime offset (s)\t-1.0\t\t\n"
        "Time\tMedia file path\tTotal length\tFPS\tSubject\tBehavior\tStatus\n"
        + "".join(
            f"{time - 1}\ta.mp4\t90\t25\tcat\t{label}\t{status}\n"
            for *times, label in EXPECTED
            for time, status in zip(times, ("START", "STOP"), strict=True)
        ),
    ),
    "ranges.csv": (
        "labels with time ranges",
        "clip,actions\na.mp4,shake (1:02.25 - 1:05) ; nod[1.5 to 4\nb.mp4,\n",
    ),
    "a.srt": (
        "SRT",
        "1\n00:00:01,500 --> 00:00:04,000\n<i>nod</i>\n2\n00:01:02,250 --> 00:01:05,000\nshake",
    ),
    "a.vtt": (
        "WebVTT",
        "WEBVTT\n\nfirst\n00:01.500 --> 00:04.000 align:start\n<v Ann>nod</v>\n\nNOTE check\n\n"
        "second\n00:01:02.250 --> 00:01:05.000\nshake\n",
    ),
    "a.rttm": (
        "RTTM",
        ";; comment\nSPKR-INFO a 1 <NA> <NA> <NA> adult nod <NA>\n"
        "SPEAKER a 1 1.5 2.5 <NA> <NA> nod <NA>\n"
        "SPEAKER a 1 62.25 2.75 <NA> <NA> shake <NA> <NA>\n",
    ),
}


@pytest.fixture
def write_file(tmp_path):
    def write_file(text, name="a.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_file


@pytest.mark.parametrize("name", FILES)
def test_format_is_detected_and_read(write_file, name):
    format_name, text = FILES[name]
    path = write_file(text, name)
    file = read_annotation_file(path)
    assert (detect_annotation_format(path), file.format_name) == (format_name, format_name)
    assert (list_intervals(file.segments), file.problems) == (EXPECTED, [])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_corrupted_file_is_rejected_or_valid(tmp_path, name):
    (tmp_path / "recordings.csv").write_text(f"id,subject,annotation\na,p,{name}\n")

    def read_file():
        detect_annotation_format(tmp_path / name)
        return read_manifest(tmp_path, {})

    for corpus in read_mutants(tmp_path / name, FILES[name][1].encode(), read_file):
        assert all(-math.inf < s.start <= s.end < math.inf for s in corpus.recordings[0].segments)


@pytest.mark.parametrize(
    "text",
    [
        "time,x,y\n0,1,2\n0.1,2,3\n",
        "time,x,label\n0,1.5,sit\n0.1,2.5,sit\n",
        "time,activity\n0,120\n60,340\n",
        "file,start,end,pitch,loudness\na.wav,0,0.02,220.5,0.3\n",
        "start,end,label,a,b,c,d,e\n0,1,sit,1,2,3,4,5\n",
        "0.000000\t33.100000\t1\n0.250000\t33.200000\t1\n0.500000\t33.200000\t0\n",
        "0.000000\t0.100000\t0.512345\n0.250000\t0.300000\t0.112345\n",
        "1\t2\t3\n4\t5\t6\n",
        "id,subject,label,face\na,p,smile,a.mp4\n",
        "subject,age\np,young (18-30)\n",
    ],
)
def test_signal_or_list_of_subjects_is_not_detected_as_annotations(write_file, text):
    assert detect_annotation_format(write_file(text, "a.txt")) is None


def test_audacity_numbers_are_labels_and_equal_times_are_a_point(write_file):
    path = write_file("0.250000\t1.000000\t2\n3.000000\t3.000000\t7\n", "a.txt")
    assert detect_annotation_format(path) == "Audacity labels"
    assert list_intervals(read_annotation_file(path).segments) == [(0.25, 1, "2"), (3, 3, "7")]


def test_unread_columns_and_rows_are_noted(write_file):
    file = read_annotation_file(write_file(FILES["sheet.csv"][1]))
    assert {(s.tier, s.annotator) for s in file.segments} == {("Behaviour", "AB")}
    for text, note in zip(("not read: Notes", "row 7: a total", "Video"), file.notes, strict=True):
        assert text in note


def test_heading_names_the_recording_of_the_rows_below_it(write_file):
    text = "file,start,end,label\n,-,-,\na.mp4,,,\n,0,1,1\nb.mp4,,,\n,2,3,2\nTotal,2,4,3\n"
    groups = read_annotation_file(write_file(text)).groups
    assert {key.file: list_intervals(segments) for key, segments in groups.items()} == {
        "a.mp4": [(0, 1, "1")],
        "b.mp4": [(2, 3, "2")],
    }


def test_columns_without_a_label_name_are_tiers(write_file):
    text = "start,end,Gaze,Posture,Comment\n0,1,toy,sit,ok\n1,2,,stand,\n"
    assert list_intervals(read_annotation_file(write_file(text)).segments, "tier") == [
        (0, 1, "sit", "Posture"),
        (0, 1, "toy", "Gaze"),
        (1, 2, "stand", "Posture"),
    ]


def test_missing_end_is_a_point_unless_the_behavior_has_ends(write_file):
    file = read_annotation_file(write_file("start,end,label\n0,2,walk\n1,,clap\n5,,walk\n"))
    assert list_intervals(file.segments) == [(0, 2, "walk"), (1, 1, "clap")]
    assert "row 4: its end is missing" in "".join(file.problems)


def test_rows_with_one_time_are_points_unless_they_are_samples(write_file):
    rows = "".join(f"{second},clap\n" for second in range(20))
    points = read_annotation_file(write_file(f"time,label\n{rows}")).segments
    assert list_intervals(points) == [(second, second, "clap") for second in range(20)]
    rows = "".join(f"{index / 10},{'sit' if index < 8 else 'lie'}\n" for index in range(20))
    samples = read_annotation_file(write_file(f"time,label\n{rows}")).segments
    assert list_intervals(samples) == [(0, 0.8, "sit"), (0.8, 2, "lie")]


def test_boris_events_are_divided_among_successive_media_files(write_file):
    media = "o,player #1:C:/a.mp4;C:/b.mp4|player #2:C:/side.mp4,10.000;20.000|30.000"
    text = "Observation id,Source,Media duration (s),Behavior,Behavior type,Time,Media file name\n"
    text += f"{media},run,START,8,C:/a.mp4\n{media},bark,POINT,11,C:/b.mp4\n"
    text += f"{media},run,STOP,13,C:/b.mp4\n{media},sit,START,20,C:/b.mp4\n"
    file = read_annotation_file(write_file(text))
    assert {key.file: list_intervals(segments) for key, segments in file.groups.items()} == {
        "C:/a.mp4": [(8, 10, "run")],
        "C:/b.mp4": [(0, 3, "run"), (1, 1, "bark")],
    }
    assert "row 5: sit starts, but never stops" in "".join(file.problems)


def test_slips_in_ranges_are_repaired():
    assert parse_ranges("Lie (side[0.5 2]; Sit[2 to 3; 5 to 6; Walk [3 to 5]") == [
        *[(0.5, 2, "Lie (side)"), (2, 3, "Sit"), (5, 6, "Sit"), (3, 5, "Walk")]
    ]


def test_cell_may_hold_several_ranges_for_a_label_and_points(write_file):
    text = 'file,classes\na.mp4,"Turn (left)[1-2; 4-5][7 to 8], Clap [3]"\nb.mp4,Sit; Lie[0-1]\n'
    file = read_annotation_file(write_file(text + "c.mp4,Lie[0-1]\n"))
    assert list_intervals(next(iter(file.groups.values()))) == [
        (1, 2, "Turn (left)"),
        (3, 3, "Clap"),
        (4, 5, "Turn (left)"),
        (7, 8, "Turn (left)"),
    ]
    assert "row 3: 'Sit' has no time range" in "".join(file.problems)


@pytest.mark.parametrize(
    "times",
    [
        "1710410400,1710410490",
        "1710410400000,1710410490000",
        "2024-03-14T11:00:00+01:00,2024-03-14 10:01:30",
        "14/03/2024 10:00,14/03/2024 10:01:30",
    ],
)
def test_absolute_times_are_on_the_wall_clock(write_file, times):
    segments = read_annotation_file(write_file(f"start,end,label\n{times},rest\n")).segments
    assert list_intervals(segments, "is_wall_clock") == [(1710410400, 1710410490, "rest", True)]


def test_ambiguous_date_asks_for_its_order(write_file):
    path = write_file("start,end,label\n01/02/2024 10:00,01/02/2024 11:00,rest\n")
    with pytest.raises(InputError, match="`date_order: day_first`"):
        read_annotation_file(path)
    (segment,) = read_annotation_file(path, TextOptions(date_order="month_first")).segments
    assert segment.start == 1704189600


def test_times_of_day_continue_past_midnight(write_file):
    text = "start,end,label\n23:00:00,00:30:00,wake\n00:30:00,06:00:00,sleep\n"
    segments = read_annotation_file(write_file(text)).segments
    assert [(s.start / 3600, s.end / 3600) for s in segments] == [(23, 24.5), (24.5, 30)]


def test_date_column_separates_the_days_of_a_diary(write_file):
    text = "date,start,end,label\n2024-03-14,10:00,11:00,a\n2024-03-15,23:30,00:30,a\n"
    segments = read_annotation_file(write_file(text)).segments
    hours = [((s.start - 1710374400) / 3600, (s.end - 1710374400) / 3600) for s in segments]
    assert hours == [(10, 11), (47.5, 48.5)]


def test_frames_without_a_rate_are_not_read_as_seconds(write_file):
    file = read_annotation_file(write_file("start frame,end frame,label\n25,50,x\n"))
    assert file.segments == [] and "add a column fps" in file.problems[0]


def test_recording_names_are_listed_but_row_numbers_are_not(write_file):
    assert list_recording_names(write_file("file,start,end,label\na,0,1,x\nb,0,1,x\n")) == [
        "a",
        "b",
    ]
    assert list_recording_names(write_file("id,start,end,label\n1,0,1,x\n2,1,2,x\n")) == []


def test_oversized_file_is_rejected_unread(write_file):
    os.truncate(path := write_file(""), MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 100 MiB"):
        read_annotation_file(path)


@pytest.mark.parametrize(
    ("tier", "labels", "expected"),
    [
        ("Comments", ["camera moved"], True),
        ("Notes", ["check", "check", "check", "unclear"], True),
        ("speech", [f"we saw {count} of them" for count in range(5)], True),
        ("words", [f"word{index}" for index in range(40)], True),
        ("note", ["C", "D", "E"] * 5, False),
        ("gesture", ["wave", "point", "thumbs up"], False),
        ("action", ["picks up the red cup", "puts the red cup down"] * 3, False),
        ("arousal", [f"{index / 50}" for index in range(50)], False),
    ],
)
def test_free_text_is_told_from_a_coding_scheme(tier, labels, expected):
    assert is_free_text(tier, labels) is expected


@pytest.mark.skipif("POLYCUE_DATA" not in os.environ, reason="POLYCUE_DATA is not set")
@pytest.mark.parametrize(
    ("pattern", "separator"), [("ami/*.rttm", "SPEAKER"), ("falls/*.csv", "[")]
)
def test_real_files_give_one_segment_per_entry(pattern, separator):
    paths = sorted(Path(os.environ["POLYCUE_DATA"]).glob(pattern))
    files = list(map(read_annotation_file, paths))
    assert paths and not any(file.problems for file in files)
    assert [len(file.segments) for file in files] == [p.read_text().count(separator) for p in paths]
