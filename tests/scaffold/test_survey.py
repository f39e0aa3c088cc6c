import av
import cv2
import numpy as np
import pytest

from polycue.errors import InputError
from polycue.scaffold.survey import infer_params
from polycue.streams.registry import STREAM_KINDS
from tests.annotations.example_files import write_example_textgrid


def write_signal(path, names):
    row = ",1" * len(names)
    path.write_text(f"time,{','.join(names)}\n0{row}\n0.1{row}\n")


def write_video(path, *, with_audio):
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", rate=25, width=16, height=16)
        stream_frames = [(video, av.VideoFrame.from_ndarray(np.zeros((16, 16), np.uint8), "gray"))]
        if with_audio:
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 4000), np.int16), "s16", "mono")
            frame.rate = 16_000
            stream_frames.append((container.add_stream("aac", rate=16_000, layout="mono"), frame))
        for stream, frame in stream_frames:
            container.mux(stream.encode(frame) + stream.encode())


def test_streams_tasks_and_splits_are_inferred_from_files(tmp_path):
    textgrid_path = write_example_textgrid(tmp_path)
    write_video(tmp_path / "mute.mp4", with_audio=False)
    write_video(tmp_path / "talk.mp4", with_audio=True)
    write_signal(tmp_path / "imu.csv", "xyz")
    write_signal(tmp_path / "head.csv", ["x", "y", "z", "qx", "qy", "qz", "qw"])
    np.save(tmp_path / "joints.npy", np.ones((5, 20, 3)))
    np.save(tmp_path / "lips.npy", np.ones((5, 20, 30)))
    files = f"mute.mp4,talk.mp4,imu.csv,head.csv,joints.npy,lips.npy,{textgrid_path.name}"
    (tmp_path / "recordings.csv").write_text(
        "subject,label,site,body,Front camera,wrist,head,skeleton,mouth,words\n"
        + "".join(f"p{index},a,Köln,{files}\n" for index in range(3))
    )
    assert infer_params(tmp_path) == {
        "streams": {
            "body": {"kind": "body"},
            "Front_camera": {"kind": "face", "column": "Front camera"},
            "wrist": {"kind": "signal"},
            "head": {"kind": "tracker"},
            "skeleton": {"kind": "skeleton"},
            "mouth": {"kind": "crop"},
            "audio": {"kind": "audio", "column": "Front camera"},
        },
        "tasks": {
            "label": {"kind": "classify"},
            "word": {"kind": "segment"},
            "beat": {"kind": "segment"},
        },
        "splits": {"protocol": "kfold", "folds": 3},
    }


@pytest.mark.parametrize(
    ("rows", "kind", "splits"),
    [
        (["p,a,train", "q,b,test"], "classify", {"protocol": "column"}),
        (
            ["p,a,", "p,b,"],
            "classify",
            {"protocol": "kfold", "folds": 2, "subject_dependent": True},
        ),
        (["p,,", "p,,"], "forecast", {"protocol": "time", "train_share": 0.7}),
        (["p,,", "q,,"], "forecast", {"protocol": "kfold", "folds": 2}),
    ],
)
def test_split_protocol_depends_on_subjects_and_labels(tmp_path, rows, kind, splits):
    write_signal(tmp_path / "a.csv", "xy")
    text = "subject,label,split,wrist\n" + "".join(f"{row},a.csv\n" for row in rows)
    (tmp_path / "recordings.csv").write_text(text)
    params = infer_params(tmp_path)
    assert params["streams"] == {"wrist": {"kind": "signal"}}
    assert [task["kind"] for task in params["tasks"].values()] == [kind]
    assert params["splits"] == splits


@pytest.mark.parametrize(("shape", "rate"), [((9, 2), 30), ((9,), None)])
def test_only_stream_without_timestamps_gets_rate_unless_it_is_a_vector(tmp_path, shape, rate):
    np.save(tmp_path / "a.npy", np.ones(shape))
    (tmp_path / "recordings.csv").write_text("subject,label,wrist\np,a,a.npy\nq,b,a.npy\n")
    assert infer_params(tmp_path)["streams"]["wrist"].get("rate") == rate


def test_unlabelled_video_error_suggests_label_column(tmp_path):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "recordings.csv").write_text("subject,face\np,a.mp4\n")
    with pytest.raises(InputError, match="add a column named label"):
        infer_params(tmp_path)


def test_16_bit_images_are_inferred_as_depth(tmp_path):
    for name, dtype in (("a.png", np.uint8), ("b.png", np.uint16)):
        cv2.imwrite(str(tmp_path / name), np.full((8, 8), 200, dtype))
    (tmp_path / "recordings.csv").write_text("subject,label,camera,kinect\np1,x,a.png,b.png\n")
    assert infer_params(tmp_path)["streams"] == {
        "camera": {"kind": "face"},
        "kinect": {"kind": "depth"},
    }


@pytest.mark.parametrize("file_name", ["a.csv", "a.edf"])
def test_column_named_like_registered_kind_gets_that_kind(tmp_path, monkeypatch, file_name):
    monkeypatch.setitem(STREAM_KINDS, "eeg", STREAM_KINDS["signal"])
    monkeypatch.setitem(STREAM_KINDS, "site", STREAM_KINDS["signal"])
    write_signal(tmp_path / file_name, "xy")
    (tmp_path / "recordings.csv").write_text(f"subject,label,site,eeg\np,a,Köln,{file_name}\n")
    assert infer_params(tmp_path)["streams"] == {"eeg": {"kind": "eeg"}}


def test_feature_tables_are_signals_whatever_the_column_name(tmp_path):
    write_signal(tmp_path / "a.csv", "xy")
    (tmp_path / "recordings.csv").write_text("subject,label,face,audio\np,a,a.csv,a.csv\n")
    expected = {"face": {"kind": "signal"}, "audio": {"kind": "signal"}}
    assert infer_params(tmp_path)["streams"] == expected
