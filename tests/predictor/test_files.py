"""Which files `predict` reads as which stream, and which files it writes."""

import errno
from pathlib import Path

import pytest
from click.testing import CliRunner

import polycue
from polycue.cli.predict import predict
from polycue.errors import InputError
from polycue.export import receipts
from polycue.predictor import outputs
from polycue.predictor.recording_files import group_recording_files
from polycue.predictor.stream_matching import StreamMatcher
from polycue.settings import Stream
from tests.predictor.trained_models import simulate_stream, train_model, write_stream
from tests.studies import read_csv_rows


@pytest.fixture(autouse=True)
def enter_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_clip(name, label="fast", stream="acc"):
    return write_stream(Path(name), stream, simulate_stream(stream, [label] * 3))


def run_predict(model, *arguments):
    arguments = [*map(str, arguments), "--study", str(model)]
    return CliRunner().invoke(predict, arguments, catch_exceptions=False).output


def read_labels():
    return {p.stem: read_csv_rows(p)[0]["label"] for p in Path("predictions").glob("*.csv")}


def describe_recordings(recordings):
    return {r.name: {name: str(s.path) for name, s in r.sources.items()} for r in recordings}


@pytest.mark.parametrize(
    ("acc", "gyro", "name"),
    [
        ("S1/ACC.csv", "S1/Gyro.csv", "S1"),
        ("d/a_acc.csv", "d/a-gyro.csv", "a"),
        ("d/acc_p1.csv", "d/gyro_p1.csv", "p1"),
        ("acc/p1.csv", "gyro/p1.csv", "p1"),
    ],
)
def test_stream_names_in_paths_form_one_recording(clip_model, acc, gyro, name):
    write_clip(acc)
    write_clip(gyro, stream="gyro")
    Path("recordings.csv").write_text("id,subject,age\na,1,30\nb,2,41\n")
    Path("coded.csv").write_text("recording,tier,start,end,label\na,t,0,1,x\na,t,1,2,y\n")
    recordings = polycue.load(clip_model).takes(["."])
    assert describe_recordings(recordings) == {name: {"acc": acc, "gyro": gyro}}


def test_empatica_directory_skips_sensors_that_the_model_lacks():
    for subject in ("S1", "S2"):
        Path(subject).mkdir()
        for name in ("EDA", "TEMP"):
            Path(subject, f"{name}.csv").write_text("1700000000.000000\n4.000000\n1.5\n1.6\n")
        Path(subject, "tags.csv").write_text("1700000001.5\n")
    matcher = StreamMatcher({"eda": Stream(kind="signal")}, {}, {})
    assert describe_recordings(group_recording_files(["."], matcher)) == {
        "S1": {"eda": "S1/EDA.csv"},
        "S2": {"eda": "S2/EDA.csv"},
    }


def test_equal_names_are_both_kept_and_each_replaces_only_itself(clip_model):
    write_clip("day1/walk.csv", "slow")
    write_clip("day2/walk.csv", "fast")
    for path in ("day1/walk.csv", "day2/walk.csv", "day2", "day1", "."):
        run_predict(clip_model, path)
    assert read_labels() == {"walk": "slow", "walk~2": "fast"}


def test_full_disk_leaves_earlier_outputs_and_next_call_works(clip_model, monkeypatch):
    def write_until_full(track, path):
        path.write_text("time,")
        raise OSError(errno.ENOSPC, "No space left on device")

    run_predict(clip_model, write_clip("a.csv", "slow"))
    paths = set(Path("predictions").rglob("*"))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(outputs, "write_track", write_until_full)
        run_predict(clip_model, write_clip("a.csv", "fast"), "--features")
    assert set(Path("predictions").rglob("*")) == paths
    assert read_labels() == {"a": "slow"}
    run_predict(clip_model, "a.csv")
    assert read_labels() == {"a": "fast"}


@pytest.mark.parametrize("receipt", [receipts.RELEASED_RECEIPT, f"{receipts.RECEIPT_DIRECTORY}/*"])
def test_truncated_receipt_loses_nothing(clip_model, receipt):
    run_predict(clip_model, write_clip("a.csv", "slow"))
    (path,) = Path("predictions", receipts.RECEIPT_DIRECTORY).iterdir()
    path.write_text("")
    if receipt == receipts.RELEASED_RECEIPT:
        path.rename(Path("predictions", receipt))
    run_predict(clip_model, write_clip("a.csv", "fast"))
    assert read_labels() == {"a": "slow", "a~2": "fast"}


def test_edit_of_equal_size_is_kept_and_other_recordings_are_written(clip_model):
    run_predict(clip_model, write_clip("a.csv", "slow"))
    path = Path("predictions/a.csv")
    path.write_bytes(path.read_bytes().replace(b"slow", b"snow"))
    with pytest.raises(InputError, match=r"a\.csv: was not written by polycue, or has been edited"):
        run_predict(clip_model, "a.csv", write_clip("b.csv"))
    assert read_labels() == {"a": "snow", "b": "fast"}


def test_receipt_of_one_recording_is_not_rewritten_for_another(clip_model):
    run_predict(clip_model, write_clip("a.csv"))
    (receipt,) = Path("predictions", receipts.RECEIPT_DIRECTORY).iterdir()
    before = receipt.stat()
    run_predict(clip_model, write_clip("b.csv"))
    assert (receipt.stat().st_ino, receipt.stat().st_mtime_ns) == (
        before.st_ino,
        before.st_mtime_ns,
    )


def test_question_about_new_file_is_answered_by_set(clip_model):
    lines = write_clip("a.csv").read_text().splitlines()
    Path("a.csv").write_text("\n".join(line.partition(",")[2] for line in lines))
    with pytest.raises(InputError, match=r"--set streams\.acc\.rate="):
        run_predict(clip_model, "acc=a.csv")
    assert "label: fast" in run_predict(clip_model, "acc=a.csv", "--set", "streams.acc.rate=20")


def test_forecast_writes_only_its_own_file():
    labels = {f"p{index}_1": ["slow"] * 4 for index in range(2)}
    tasks = {"next": {"kind": "forecast", "models": ["persistence"], "horizons": [1]}}
    run_predict(train_model(Path("study").absolute(), labels, tasks), write_clip("a.csv"))
    assert [path.name for path in Path("predictions").glob("a*")] == ["a.next.forecast.csv"]
