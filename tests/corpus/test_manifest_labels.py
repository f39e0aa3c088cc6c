"""How the annotation files of a manifest become its recordings' segments."""

import pytest

from polycue.corpus.manifest import read_manifest
from polycue.errors import InputError
from polycue.settings import Stream
from tests.annotations.example_files import format_elan, list_intervals, write_workbook

TWO_ROWS = "id,subject,face\nr1,p1,video/first.mp4\nr2,p2,video/second.mp4\n"
MEDIA = ("video/first.mp4", "video/second.mp4", "side/first.mp4", "wrist.csv")
BORIS_HEADER = "Observation id,Media file,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"


@pytest.fixture
def read_corpus(touch_files):
    """A function that writes a manifest and other files, and reads them as a corpus."""

    def read_corpus(recordings, files, streams=("face",)):
        directory = touch_files(*MEDIA)
        for name, text in {"recordings.csv": recordings, **files}.items():
            (directory / name).write_text(text, encoding="utf-8")
        return read_manifest(directory, {name: Stream(kind="signal") for name in streams})

    return read_corpus


def list_labels(corpus, *fields):
    return [list_intervals(recording.segments, *fields) for recording in corpus.recordings]


@pytest.mark.parametrize(
    ("column", "names"),
    [
        ("File", ("first.mp4", "second.mp4")),
        ("Video name", ("D:\\study\\video\\FIRST.MOV", "second")),
        ("Recording", ("R1", "r2.eaf")),
        ("Participant", ("p1", "P2")),
        ("ID", ("r1", "r2")),
        ("Dyad", ("r1", "r2")),
        ("Source", ("first.mp4", "second.mp4")),
    ],
)
def test_rows_are_matched_by_id_file_or_subject(read_corpus, column, names):
    text = "{},Behaviour,Onset,Offset,Coder\n{},nod,0,1,AB\n{},shake,2,3,CD\n".format(
        column, *names
    )
    assert list_labels(read_corpus(TWO_ROWS, {"annotations.csv": text}), "tier", "annotator") == [
        [(0, 1, "nod", "Behaviour", "AB")],
        [(2, 3, "shake", "Behaviour", "CD")],
    ]


@pytest.mark.parametrize("name", ["codes.csv", "annotations.csv"])
def test_table_listed_in_every_row_gives_each_its_own_rows_once(read_corpus, name):
    recordings = f"subject,face,annotation\np1,video/first.mp4,{name}\np2,video/second.mp4,{name}\n"
    corpus = read_corpus(recordings, {name: "file,classes\nsecond.mp4,Sit[0 to 2]; Lie[2 to 3]\n"})
    assert list_labels(corpus, "tier") == [
        [],
        [(0, 2, "Sit", "behavior"), (2, 3, "Lie", "behavior")],
    ]
    assert corpus.notes == ()


def test_file_without_tier_is_named_after_its_column(read_corpus):
    corpus = read_corpus(
        "subject,face,vocal\np1,video/first.mp4,a.txt\np2,video/second.mp4,b.txt\n",
        {"a.txt": "0.500000\t1.000000\t1\n", "b.txt": ""},
    )
    assert list_labels(corpus, "tier") == [[(0.5, 1, "1", "vocal")], [(0, 0, "", "vocal")]]


def test_equal_file_names_are_told_apart_by_directory_or_are_a_question(read_corpus):
    recordings = "id,subject,face\nr1,p1,video/first.mp4\nr2,p2,side/first.mp4\n"
    text = "file,start,end,label\n{}first.mp4,0,1,x\n"
    corpus = read_corpus(recordings, {"annotations.csv": text.format("C:/side/")})
    assert list_labels(corpus) == [[], [(0, 1, "x")]]
    with pytest.raises(InputError, match=r"row 2: 'first\.mp4' could be recording r1 or r2"):
        read_corpus(recordings, {"annotations.csv": text.format("")})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,end,label\n0,1,x\n", "names no recording"),
        ("file,subject,start,end,label\nthird.mp4,p1,0,1,x\n", "no recording has the id 'third"),
    ],
)
def test_row_of_no_known_recording_is_a_problem(read_corpus, text, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(TWO_ROWS, {"annotations.csv": text})


def test_file_of_another_recording_is_a_problem(read_corpus):
    recordings = "id,subject,face,turns\nr1,p1,video/first.mp4,a.rttm\nr2,p2,video/second.mp4,\n"
    with pytest.raises(InputError, match="belongs to recording r2"):
        read_corpus(recordings, {"a.rttm": "SPEAKER r2 1 0 1 <NA> <NA> A <NA> <NA>\n"})


@pytest.mark.parametrize(
    ("subjects", "tiers"),
    [
        (("child", "child", "child"), ["child", "child", "child"]),
        (("child", "mother", "child"), ["child", "mother", "child"]),
        (("p1", "p1", "p2"), ["behavior"] * 3),
        (("Rex", "Rex", "Fido"), ["behavior"] * 3),
    ],
)
def test_boris_subject_is_a_tier_only_if_it_is_a_role(read_corpus, subjects, tiers):
    rows = "r1,,{},play,STATE,0,4\nr1,,{},clap,POINT,1,1\nr2,,{},play,STATE,0,4\n"
    corpus = read_corpus(TWO_ROWS, {"annotations.csv": BORIS_HEADER + rows.format(*subjects)})
    assert [row[-1] for labels in list_labels(corpus, "tier") for row in labels] == tiers


def test_subjects_who_share_a_video_get_their_own_labels(read_corpus):
    rows = "o,first.mp4,p1,talk,STATE,0,4\no,first.mp4,p2,nod,STATE,1,2\n"
    recordings = TWO_ROWS.replace("second", "first")
    corpus = read_corpus(recordings, {"annotations.csv": BORIS_HEADER + rows})
    assert list_labels(corpus) == [[(0, 4, "talk")], [(1, 2, "nod")]]


def test_two_observations_of_one_video_are_two_coders(read_corpus):
    rows = "by Ann,first.mp4,,talk,STATE,0,4\nby Bo,first.mp4,,talk,STATE,1,4\n"
    corpus = read_corpus(TWO_ROWS, {"annotations.csv": BORIS_HEADER + rows})
    assert list_labels(corpus, "annotator")[0] == [
        (0, 4, "talk", "by Ann"),
        (1, 4, "talk", "by Bo"),
    ]


@pytest.mark.parametrize(
    ("sheets", "expected"),
    [
        ({"Jan": ("r1", "x"), "Feb": ("r2", "y")}, [[("behavior", "")], [("behavior", "")]]),
        ({"r1": (None, "x"), "r2": (None, "y")}, [[("behavior", "")], [("behavior", "")]]),
        ({"Ann": ("r1", "x"), "Bo": ("r1", "x")}, [[("behavior", "Ann"), ("behavior", "Bo")], []]),
        ({"gaze": ("r1", "x"), "pose": ("r1", "y")}, [[("gaze", ""), ("pose", "")], []]),
    ],
    ids=["batches", "recordings", "coders", "tiers"],
)
def test_every_sheet_of_annotations_is_read(read_corpus, tmp_path, sheets, expected):
    header = ["recording", "start", "end", "label"]
    content = {name: [header, [row[0], 0, 1, row[1]]] for name, row in sheets.items()}
    write_workbook(tmp_path / "annotations.xlsx", content | {"Key": [["x", "a nod"]]})
    corpus = read_corpus(TWO_ROWS, {})
    labels = list_labels(corpus, "tier", "annotator")
    assert [[row[3:] for row in rows] for rows in labels] == expected
    assert "sheet Key holds no timed labels" in corpus.notes[0]


def test_slips_are_repaired_with_one_note_each_and_long_overlaps_are_kept(read_corpus):
    rows = ["0,2,talk", "1.5,3.1,talk", "2.9,6,walk", "4,5,wave", "5.5,8,talk", "4.5,4.5,clap"]
    text = "".join(f"{name},{row}\n" for name in ("r1", "r2") for row in rows)
    corpus = read_corpus(TWO_ROWS, {"annotations.csv": f"recording,start,end,label\n{text}"})
    expected = [
        (0, 3, "talk"),
        (3, 6, "walk"),
        (4, 5, "wave"),
        (4.5, 4.5, "clap"),
        (5.5, 8, "talk"),
    ]
    assert list_labels(corpus) == [expected, expected]
    merged, split = corpus.notes
    assert "merged (2;" in merged and "row 3" in merged
    assert "split in the middle (2;" in split and "row 4" in split


def test_short_overlap_of_two_speakers_is_kept(read_corpus):
    text = "SPEAKER x 1 0 2.1 <NA> <NA> A <NA> <NA>\nSPEAKER x 1 2 2 <NA> <NA> B <NA> <NA>\n"
    corpus = read_corpus("subject,face,turns\np,video/first.mp4,x.rttm\n", {"x.rttm": text})
    assert list_labels(corpus, "tier") == [[(0, 2.1, "A", "speaker"), (2, 4, "B", "speaker")]]


@pytest.mark.parametrize("face_offset", ["", "7"])
def test_label_lies_at_its_own_time_in_each_linked_stream(read_corpus, face_offset):
    header = (
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/other.mp4" TIME_ORIGIN="100"/>'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/video/first.mp4" TIME_ORIGIN="500"/>'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/side/first.mp4" TIME_ORIGIN="3000"/>'
        '<LINKED_FILE_DESCRIPTOR LINK_URL="file:///C:/wrist.csv"/>'
    )
    (recording,) = read_corpus(
        "subject,face,body,wrist,elan,face_offset\n"
        f"p,video/first.mp4,side/first.mp4,wrist.csv,a.eaf,{face_offset}\n",
        {"a.eaf": format_elan({"t": [(1000, 2000, "x")]}, header=header)},
        streams=("body", "face", "wrist"),
    ).recordings
    start = recording.segments[0].start
    file_times = {name: start - source.offset for name, source in recording.sources.items()}
    assert file_times == {"face": 1.5, "body": 4, "wrist": 1}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("1 1.0 1 2.50 2.5 10 1.", {"1", "2.5", "10"}),
        ("th tʰ 007 7", {"th", "tʰ", "007", "7"}),
        ("s S s \uff53", {"s"}),
        ("s S z Z p b t d k g m n", set("sSzZpbtdkgmn")),
    ],
)
def test_equivalent_labels_are_one_class(read_corpus, labels, expected):
    rows = "".join(f"r1,{n},{n + 1},{label}\n" for n, label in enumerate(labels.split()))
    corpus = read_corpus(TWO_ROWS, {"annotations.csv": f"recording,start,end,label\n{rows}"})
    assert {segment.label for segment in corpus.recordings[0].segments} == expected


def test_rare_label_that_resembles_another_is_noted(read_corpus):
    labels = ["Turning (L)", "Turning (L)", "Turn (L)", "Turning (R)"]
    rows = "".join(f"r1,{n},{n + 1},{label}\n" for n, label in enumerate(labels))
    (note,) = read_corpus(TWO_ROWS, {"annotations.csv": f"recording,start,end,label\n{rows}"}).notes
    assert "`labels: {'Turn (L)': 'Turning (L)'}`" in note
