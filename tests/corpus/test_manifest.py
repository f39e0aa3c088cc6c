import time
import unicodedata

import openpyxl
import pytest

from polycue.corpus.manifest import read_manifest
from polycue.errors import InputError
from polycue.records import Recording, Segment, Source
from polycue.settings import Stream
from tests.annotations.example_files import write_example_textgrid, write_workbook

STREAMS = {"face": Stream(kind="face")}


@pytest.fixture
def read_corpus(tmp_path):
    """A function that writes the given tables and empty `files`, and reads them as a corpus."""

    def read_corpus(
        recordings, annotations=None, *, streams=STREAMS, files=("a.mp4", "b.mp4", "c.MOV")
    ):
        for name in files:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).touch()
        (tmp_path / "recordings.csv").write_text(recordings)
        if annotations is not None:
            (tmp_path / "annotations.csv").write_text(annotations)
        return read_manifest(tmp_path, streams)

    return read_corpus


def test_row_becomes_recording_with_sources_and_offsets(read_corpus, tmp_path):
    streams = STREAMS | {
        "audio": Stream(kind="audio"),
        "wrist": Stream(kind="signal", column="IMU"),
    }
    first, second = read_corpus(
        "ID,Subject ,group,Split,Label,face,imu,spare,Face offset,wrist_offset,Age\n"
        "x,p1,d1,Training,smile,a.mp4,w.csv,b.mp4,0.5,-1.5,31\n"
        "y,p2,,dev,,,w.csv,,,,\n",
        streams=streams,
        files=("a.mp4", "b.mp4", "w.csv"),
    ).recordings
    video, table = Source(tmp_path / "a.mp4", 0.5), tmp_path / "w.csv"
    sources = {"face": video, "audio": video, "wrist": Source(table, -1.5)}
    assert first == Recording("x", "p1", "d1", sources, "train", {"label": "smile", "Age": "31"})
    assert second == Recording(
        "y", "p2", "p2", {"wrist": Source(table)}, "validation", {"label": "", "Age": ""}
    )


def test_cells_are_not_converted_to_numbers_or_missing_values(read_corpus):
    rows = "007,NA,a.mp4\n7,None,b.mp4\n7.0,=1+1,c.MOV\n8,<script>,a.mp4\n"
    recordings = read_corpus("subject,label,face\n" + rows).recordings
    assert [recording.subject for recording in recordings] == ["007", "7", "7.0", "8"]
    assert [recording.columns["label"] for recording in recordings] == [
        "NA",
        "None",
        "=1+1",
        "<script>",
    ]
    assert [recording.id for recording in recordings] == ["a_row2", "b", "c", "a_row5"]


def test_label_spellings_are_merged_with_one_note(read_corpus):
    corpus = read_corpus("subject,label,face\np,Smile,a.mp4\np,smile ,b.mp4\np,smile,c.MOV\n")
    assert {recording.columns["label"] for recording in corpus.recordings} == {"smile"}
    assert corpus.notes == ("label: 'Smile' read as 'smile'",)


def test_offset_column_of_unknown_stream_gives_note(read_corpus):
    (note,) = read_corpus("subject,face,fcae_offset\np,a.mp4,1\n").notes
    assert "no stream is named fcae" in note


def test_ids_and_paths_can_contain_special_characters(read_corpus, tmp_path):
    name = unicodedata.normalize("NFD", "my clips/é $x {y} 'z'.mp4")
    (recording,) = read_corpus(
        "id,subject,face\n$(id) {0},p,my clips\\é $x {y} 'z'.mp4\n", files=[name]
    ).recordings
    assert (recording.id, recording.sources["face"].path) == ("$(id) {0}", tmp_path / name)


def test_xlsx_manifest_is_read(tmp_path):
    (tmp_path / "a.mp4").touch()
    workbook = openpyxl.Workbook()
    for row in (["subject", "face", "face_offset"], [3, "a.mp4", 0.25]):
        workbook.active.append(row)
    workbook.save(tmp_path / "Recordings.xlsx")
    (recording,) = read_manifest(tmp_path, STREAMS).recordings
    assert (recording.subject, recording.sources["face"].offset) == ("3", 0.25)


def test_error_lists_every_problem_with_file_row_and_cause(read_corpus):
    with pytest.raises(InputError) as error:
        read_corpus(
            "id,subject,split,face,face_offset\n"
            "a,p1,train,a.mp4,\na,p2,test,b.mp4,\nc,,train,gone.mp4,\nd,p4,holdout,c.MOV,soon\n",
            "recording,tier,start,end,label\n"
            "a,t,2,1,x\nzz,t,0,1,x\nc,t,0,5,x\nc,t,1,2,y\nc,t,4,6,y\nd,t,0,then,x\nd,u,-1,1,x\n",
            streams=STREAMS | {"fase": Stream(kind="body")},
        )
    lines = str(error.value).splitlines()
    expected = [
        "recordings.csv: no column fase for streams.fase; the nearest is face",
        "recordings.csv, row 3: id 'a' repeats row 2",
        "recordings.csv, row 4: the subject is empty",
        "recordings.csv, row 4, column face: no such file: gone.mp4",
        "recordings.csv, row 5: split 'holdout'",
        "recordings.csv, row 5, column face_offset: 'soon' is not a number",
        "annotations.csv, row 2: its end, 1 s, is before its start, 2 s",
        "annotations.csv, row 3: no recording has the id 'zz'",
        "annotations.csv, row 7: 'then' is not a number",
        "annotations.csv, row 8: starts at -1 s",
    ]
    assert [text for text in expected if not any(text in line for line in lines)] == []
    assert len(lines) == len(expected)


@pytest.mark.parametrize(
    "text",
    [
        "recording,tier,start,end,label\na,t,1.25,83.5,x\n",
        "recording,tier,start,end,label\na,t,0:01.25,1:23.5,x\n",
        "Label,End,Start,Tier,Recording\nx,00:01:23.500,00:00:01.250,t,a\n",
        "recording;tier;start;end;label\na;t;1,250;83,5;x\n",
        "recording,tier,start_ms,End (ms),label\na,t,1250,83500,x\n",
    ],
)
def test_annotation_times_are_parsed_in_every_format(read_corpus, text):
    (recording,) = read_corpus("subject,face\np,a.mp4\n", text).recordings
    assert recording.segments == (Segment(1.25, 83.5, "x", "t"),)
    assert recording.segments[0].origin.endswith("annotations.csv, row 2")


def test_overlap_is_allowed_across_annotators_tiers_and_empty_labels(read_corpus):
    corpus = read_corpus(
        "subject,face\np,a.mp4\n",
        "recording,tier,start,end,label,annotator\n"
        "a,t,0,2,x,A\na,t,1,3,X,B\na,u,1,3,x,A\na,t,0,9,,A\na,t,2,3,x,A\n",
    )
    assert [(s.tier, s.annotator, s.label) for s in corpus.recordings[0].segments] == [
        *[("t", "A", "x"), ("t", "A", ""), ("t", "A", "x"), ("t", "B", "x"), ("u", "A", "x")]
    ]
    assert corpus.notes == ("tier t: 'X' read as 'x'",)


def test_decimal_commas_are_normalized_only_in_numeric_columns(read_corpus):
    corpus = read_corpus(
        "subject;face;valence;site\n1,5;a.mp4;3,5;1,5\n2;b.mp4;;Köln\n3;c.MOV;7;\n"
    )
    assert [recording.columns["valence"] for recording in corpus.recordings] == ["3.5", "", "7"]
    assert (corpus.recordings[0].subject, corpus.recordings[0].columns["site"]) == ("1,5", "1,5")


def test_problems_argument_collects_errors_and_returns_usable_rows(touch_files):
    directory = touch_files("a.mp4")
    (directory / "recordings.csv").write_text(
        "id,subject,face\na,p,a.mp4\na,q,a.mp4\nb,q,gone.mp4\n"
    )
    (directory / "annotations.csv").write_text("recording,tier,start,end,label\na,t,2,1,x\n")
    problems = []
    recordings = read_manifest(directory, STREAMS, problems=problems).recordings
    assert len(problems) == 3
    assert [
        (recording.id, len(recording.sources), recording.segments) for recording in recordings
    ] == [
        ("a", 1, ()),
        ("b", 0, ()),
    ]


def test_reading_10000_rows_takes_under_one_second(read_corpus):
    rows = "".join(f"r{index},p{index % 50},smile,a.mp4\n" for index in range(10_000))
    start_time = time.process_time()
    assert len(read_corpus("id,subject,label,face\n" + rows).recordings) == 10_000
    assert time.process_time() - start_time < 1


def test_two_columns_with_one_tier_become_two_annotators(tmp_path):
    name = write_example_textgrid(tmp_path).name
    (tmp_path / "a.wav").touch()
    (tmp_path / "recordings.csv").write_text(
        f"subject,audio,ann,bo,bo_offset\np,a.wav,{name},{name},1\n"
    )
    (recording,) = read_manifest(tmp_path, {"audio": Stream(kind="audio")}).recordings
    starts = [(s.annotator, s.start) for s in recording.segments if s.tier == "word"]
    assert starts == [("ann", 1.25), ("bo", 2.25)]
    assert recording.columns == {}


def test_label_column_merges_numbers_but_subjects_stay_text(read_corpus):
    corpus = read_corpus("subject,label,face\n1,1,a.mp4\n1.0,1.0,b.mp4\n01,1,c.MOV\n")
    assert [(r.subject, r.columns["label"]) for r in corpus.recordings] == [
        *[("1", "1"), ("1.0", "1"), ("01", "1")]
    ]


def test_rows_of_units_and_totals_are_not_recordings(read_corpus):
    corpus = read_corpus(
        "subject,face,face_offset,age\n,,(ms),(years)\np,a.mp4,250,31\nTotal,1,,31\n"
    )
    (recording,) = corpus.recordings
    assert (recording.sources["face"].offset, recording.columns) == (0.25, {"age": "31"})
    assert len(corpus.notes) == 2


def test_missing_value_in_a_column_of_paths_is_an_absent_stream(read_corpus):
    corpus = read_corpus("subject,face,face_offset\np,a.mp4,NA\nq,NA,NA\nr,NA,\n")
    assert [len(recording.sources) for recording in corpus.recordings] == [1, 0, 0]


def test_columns_of_unused_or_unreadable_files_are_named(read_corpus):
    corpus = read_corpus(
        "subject,face,side,eeg,age\np,a.mp4,b.mp4,p.xyz,3.5\n", files=("a.mp4", "b.mp4", "p.xyz")
    )
    unused, unreadable = corpus.notes
    assert "column side is not used" in unused
    assert "column eeg" in unreadable and "unreadable" in unreadable
    assert corpus.recordings[0].columns == {"age": "3.5"}


def test_every_sheet_of_recordings_is_read(touch_files):
    directory = touch_files("a.mp4", "b.mp4")
    sheets = {
        "Site 1": [["subject", "face"], ["p", "a.mp4"]],
        "Site 2": [["Face", "Subject", "age"], ["b.mp4", "q", 30]],
        "Payments": [["subject", "paid"], ["p", "yes"]],
    }
    write_workbook(directory / "recordings.xlsx", sheets)
    corpus = read_manifest(directory, STREAMS)
    assert [(r.id, r.subject, r.columns) for r in corpus.recordings] == [
        *[("a", "p", {"age": ""}), ("b", "q", {"age": "30"})]
    ]
    assert "sheet Payments is not read" in corpus.notes[0]
    write_workbook(directory / "recordings.xlsx", sheets | {"Old": sheets["Site 1"]})
    with pytest.raises(InputError, match="sheet Old, row 2: repeats a recording of sheet Site 1"):
        read_manifest(directory, STREAMS)


def test_csv_beside_workbook_is_a_question_unless_they_agree(read_corpus, tmp_path):
    write_workbook(tmp_path / "recordings.xlsx", {"a": [["subject", "face"], [7, "a.mp4"]]})
    assert len(read_corpus("subject,face\n7,a.mp4\n").recordings) == 1
    with pytest.raises(InputError, match=r"recordings\.xlsx differ; which is current"):
        read_corpus("subject,face\n8,a.mp4\n")


def test_linked_manifest_reads_the_files_beside_the_link(touch_files):
    directory = touch_files("a/x.mp4", "annex/object")
    (directory / "a/recordings.csv").write_text("subject,face\np,x.mp4\n")
    (directory / "b").mkdir()
    (directory / "b/recordings.csv").symlink_to("../a/recordings.csv")
    (directory / "b/x.mp4").symlink_to("../annex/object")
    (recording,) = read_manifest(directory / "b/recordings.csv", STREAMS).recordings
    assert recording.sources["face"].path == directory / "b/x.mp4"
    (directory / "annex/object").unlink()
    with pytest.raises(InputError, match="git annex get"):
        read_manifest(directory / "b", STREAMS)


def test_other_encoding_is_a_question_that_the_setting_answers(touch_files):
    directory = touch_files("a.mp4")
    (directory / "recordings.csv").write_bytes(
        "subject,label,face\np,улыбка,a.mp4\n".encode("cp1251")
    )
    with pytest.raises(InputError, match=r"`encoding: cp1251`.*`dataset`"):
        read_manifest(directory, STREAMS)
    (recording,) = read_manifest(directory, STREAMS, encoding="cp1251").recordings
    assert recording.columns["label"] == "улыбка"
