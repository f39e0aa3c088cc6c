"""Directories as labs keep them: where the labels and the streams are."""

import pytest

from polycue.corpus.draft import draft_manifest

SIGNAL = "time,x\n0,1\n0.1,3\n0.2,2\n"


@pytest.fixture
def draft_files(tmp_path):
    """A function from the files' contents, by relative path, to the drafted rows."""

    def write_and_draft(contents):
        for name, text in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return draft_manifest(tmp_path)

    return write_and_draft


@pytest.mark.parametrize(
    "template",
    [
        "p{0}/{1}.csv",
        "ID{0}_{1}_take{0}.csv",
        "sub-0{0}_task-{1}_run-1.csv",
        "p{0}/{1}-2025-03-1{0}_10-00-00/Accelerometer.csv",
        "p{0}/{1}/exports/000/gaze_positions.csv",
    ],
)
def test_label_is_found_in_the_path(draft_files, template):
    rows = draft_files({template.format(s, c): SIGNAL for s in (1, 2) for c in ("nod", "wave")})
    assert [row["label"] for row in rows] == ["nod", "wave"] * 2


def test_takes_are_no_labels(draft_files):
    rows = draft_files({f"p{s}_trial{k}.csv": SIGNAL for s in (1, 2) for k in (1, 2)})
    assert list(rows[0]) == ["id", "subject", "signal"]


def test_labels_are_read_from_a_list_of_files(draft_files):
    labels = "File,Class\np2.csv,wave\np1.csv,nod\n"
    rows = draft_files({"p1.csv": SIGNAL, "p2.csv": SIGNAL, "labels.csv": labels})
    assert [row["label"] for row in rows] == ["nod", "wave"]


def test_constant_label_column_labels_the_recording(draft_files):
    rows = draft_files({f"p{s}.csv": f"time,x,class\n0,1,{s}\n0.1,2,{s}\n" for s in (1, 2)})
    assert [row["label"] for row in rows] == ["1", "2"]


@pytest.mark.parametrize(("step", "is_timed"), [(0.02, True), (20, False)])
def test_changing_label_column_is_an_annotation_on_the_same_clock(draft_files, step, is_timed):
    lines = (f"{i * step},{i % 3},{'nod' if i < 10 else 'wave'}\n" for i in range(20))
    (row,) = draft_files({"p1.csv": f"time,acc,activity\n{''.join(lines)}"})
    assert row.get("annotation") == (row["signal"] if is_timed else None)


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        (["p1_left_wrist", "p1_right_wrist"], ["left_wrist", "right_wrist"]),
        (
            ["p1/Gyroscope", "p1/TotalAcceleration", "p1/Metadata"],
            ["gyroscope", "total_acceleration"],
        ),
        (["p1_00B41234", "p1_00B4ABCD"], ["imu_00b41234", "imu_00b4abcd"]),
    ],
)
def test_stream_names_of_several_words_share_a_recording(draft_files, names, columns):
    (row,) = draft_files({f"{name}.csv": SIGNAL for name in names})
    assert list(row)[2:] == columns


def test_sheet_with_a_column_of_ratings_is_an_annotation(draft_files):
    sheet = "Onset,Offset,Gesture,Intensity\n0,0.1,nod,3\n0.1,0.2,wave,5\n"
    (row,) = draft_files({"p1.csv": SIGNAL, "p1_coded.csv": sheet})
    assert row["annotation_coded"].endswith("p1_coded.csv")
