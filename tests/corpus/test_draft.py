from pathlib import Path

import pytest

from polycue.corpus.draft import draft_manifest
from polycue.errors import InputError


def draft_relative_rows(directory, pattern=None):
    rows = draft_manifest(directory, pattern)
    return [
        {column: cell.removeprefix(f"{directory}/") for column, cell in row.items()} for row in rows
    ]


def test_subdirectory_becomes_label_and_system_files_are_ignored(touch_files):
    directory = touch_files(
        *("smile/p01_1.MP4", "smile/p01_1.eaf", "smile/p01_1.csv", "frown/p01_1.MOV"),
        *("smile/._p01_1.mp4", "smile/.DS_Store", "Thumbs.db", "__MACOSX/p02.mp4", "people.xlsx"),
    )
    frown, smile = draft_relative_rows(directory)
    assert smile == {
        "id": "smile_p01_1",
        "subject": "p01",
        "label": "smile",
        "face": "smile/p01_1.MP4",
        "signal": "smile/p01_1.csv",
        "annotation": "smile/p01_1.eaf",
    }
    assert frown.keys() == smile.keys()
    assert (frown["label"], frown["signal"]) == ("frown", "")


def test_pattern_fields_become_columns_and_stream_directories_are_merged(touch_files):
    directory = touch_files(
        "video/ann_thumbs_up_2.mp4", "imu/ann_thumbs_up_2.csv", "ann_thumbs_up_2.body.avi"
    )
    assert draft_relative_rows(directory, "{subject}_{label}_{take}") == [
        {
            "id": "ann_thumbs_up_2",
            "subject": "ann",
            "label": "thumbs_up",
            "take": "2",
            "body": "ann_thumbs_up_2.body.avi",
            "imu": "imu/ann_thumbs_up_2.csv",
            "face": "video/ann_thumbs_up_2.mp4",
        }
    ]


def test_pattern_can_span_directories_and_name_the_stream(touch_files):
    (row,) = draft_relative_rows(
        touch_files("ann/nod_left.csv", "ann/nod_right.csv"), "{subject}/{label}_{stream}.csv"
    )
    assert row == {
        "id": "nod",
        "subject": "ann",
        "label": "nod",
        "left": "ann/nod_left.csv",
        "right": "ann/nod_right.csv",
    }


def test_image_sequence_is_one_recording_and_other_images_are_separate(touch_files):
    frames = [f"train/nod/s1_take/frame{index}.png" for index in range(12)]
    rows = draft_relative_rows(touch_files(*frames, "test/nod/s2.jpg", "test/nod/s3.jpg"))
    assert [(row["split"], row["subject"], row["face"]) for row in rows] == [
        ("test", "s2", "test/nod/s2.jpg"),
        ("test", "s3", "test/nod/s3.jpg"),
        ("train", "s1", "train/nod/s1_take"),
    ]


@pytest.mark.parametrize(
    ("names", "pattern", "message"),
    [
        (["smile/IMG_0001.mp4"], None, "names no subject; pass --pattern"),
        (["a_b_1.mp4", "odd.mp4"], "{subject}_{label}_{take}", "odd.mp4: does not match"),
        (["a_b.mp4"], "{label}_{take}", "needs {subject}"),
        (["p1.mp4", "p1.mov"], None, "already this recording's face"),
        (["notes.docx"], None, "contains no video"),
    ],
)
def test_draft_error_names_the_cause(touch_files, names, pattern, message):
    with pytest.raises(InputError, match=message):
        draft_manifest(touch_files(*names), pattern)


def write_tables(directory, header_by_name):
    for name, header in header_by_name.items():
        rows = (f"{index / 10}" + f",{index % 3}.5" * header.count(",") for index in range(20))
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("\n".join([header, *rows]))
    return directory


def test_files_named_after_sensors_are_streams_of_one_recording(tmp_path):
    names = [f"{subject}/{name}.csv" for subject in ("S02", "S03") for name in ("ACC", "gyro")]
    rows = draft_relative_rows(write_tables(tmp_path, dict.fromkeys(names, "time,x,y")))
    assert rows[0] == {"id": "S02", "subject": "S02", "acc": "S02/ACC.csv", "gyro": "S02/gyro.csv"}
    assert len(rows) == 2


def test_last_word_names_a_stream_only_with_channels_of_its_own(tmp_path):
    names = [f"{subject}_{word}.csv" for subject in ("p1", "p2") for word in ("belt", "glove")]
    assert len(draft_manifest(write_tables(tmp_path, dict.fromkeys(names, "time,x")))) == 4
    write_tables(tmp_path, dict.fromkeys(names[::2], "time,stretch"))
    assert [list(row) for row in draft_manifest(tmp_path)] == [
        ["id", "subject", "belt", "glove"]
    ] * 2


def test_session_directory_and_common_directory_are_not_labels(touch_files):
    names = [f"raw/{subject}/{day}/a.wav" for subject in ("p1", "p2") for day in ("day1", "day2")]
    row = draft_relative_rows(touch_files(*names))[0]
    assert (row["session"], "label" in row) == ("day1", False)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["s1/walk/p01.csv"], r"is the subject s1 or p01\? .*'\*/walk/\{subject\}'"),
        (["p1_a.csv", "p01_b.csv"], "are the subjects p01 and p1 one person"),
        (["walk/p01_1.csv", "walk/anna_1.csv"], "anna_1.csv: its path names no subject"),
    ],
)
def test_unclear_subject_is_asked_for(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        draft_manifest(write_tables(tmp_path, dict.fromkeys(names, "time,x")))


def test_whole_word_settles_the_subject(touch_files):
    assert draft_manifest(touch_files("s1/participant07.wav"))[0]["subject"] == "participant07"


def test_every_file_is_used_or_named(touch_files):
    directory = touch_files("p1.wav", "p1_anna.eaf", "p1_ben.eaf", "p2.wav", "p9.eaf", "p2.xyz")
    (directory / "sheet.csv").write_text("File,Behaviour,Onset,Offset\np1.wav,a,0,1\np2.wav,b,0,1")
    (directory / "p2.txt").write_text("0.5\t1.25\treach\n1.25\t2\thold\n")
    messages = []
    first, second = draft_manifest(directory, log=messages.append)
    used = {Path(cell).name for row in (first, second) for cell in row.values()}
    assert {path.name for path in directory.iterdir()} - used == {"p9.eaf", "p2.xyz"}
    assert [line.rpartition(" ")[2] for line in messages] == ["p2.xyz", "p9.eaf"]
    assert Path(first["annotation_anna"]).name == "p1_anna.eaf"
    assert all(str(directory / "sheet.csv") in row.values() for row in (first, second))
