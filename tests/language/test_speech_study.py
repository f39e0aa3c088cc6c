"""What `init` chooses for speech, and the export and correction of a study's transcripts.

The speech detector, the hub and Whisper are replaced, so nothing is downloaded.
"""

import wave

import numpy as np
import pytest

from polycue.annotations.transcript import Transcript
from polycue.corpus.hub_models import HubModelInfo
from polycue.errors import InputError
from polycue.extractor.inputs import build_params
from polycue.features.language.spelling import hash_words
from polycue.plan.study import open_study, select_sources
from polycue.predictor.recording_features import RecordingFeatures
from polycue.predictor.recording_files import RecordingFiles, group_recording_files
from polycue.predictor.stream_matching import StreamMatcher
from polycue.purge.subject import purge_subject
from polycue.records import Segment, Source
from polycue.runner import jobs, transcripts
from polycue.runner.pool import run_units
from polycue.runner.resources import count_stage_gpus
from polycue.scaffold import language
from polycue.scaffold.study import create_study
from polycue.settings import Stream
from polycue.streams.text import recognition
from tests.studies import write_videos

REVISION = "a" * 40


@pytest.fixture
def raw(tmp_path, monkeypatch):
    """Four recordings of noise. The hub has every model, and the local cache has none."""
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(language, "fetch_model_info", lambda _: HubModelInfo(REVISION, 290_000_000))
    (directory := tmp_path / "raw").mkdir()
    for index in range(4):
        with wave.open(str(directory / f"p{index}.wav"), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes(np.random.default_rng(index).integers(999, size=16_000, dtype="<i2"))
    rows = [f"p{index},{'ab'[index % 2]},p{index}.wav,2\n" for index in range(4)]
    (directory / "recordings.csv").write_text("subject,label,voice,voice_offset\n" + "".join(rows))
    return directory


@pytest.fixture
def speech(raw, monkeypatch):
    monkeypatch.setattr(language, "contains_speech", lambda *_: True)
    return raw


def create_and_open(raw, **overrides):
    messages, root = [], raw.parent / "study"
    create_study(root, data_path=raw, overrides=overrides, log=messages.append)
    return open_study(root), "\n".join(messages)


def test_audio_without_speech_gets_no_model(raw):
    study, log = create_and_open(raw)
    assert list(study.params.streams) == ["voice"]
    assert "download" not in log


def test_hum_is_not_taken_for_speech(tmp_path):
    write_videos(tmp_path / "raw")
    sources = [Source(path) for path in sorted(tmp_path.glob("raw/*.mp4"))]
    assert not language.contains_speech(sources, Stream(kind="audio"))


def test_speech_gets_pinned_models_whose_download_is_announced(speech):
    study, log = create_and_open(speech)
    assert study.params.streams["speech"].pretrained == f"openai/whisper-base@{REVISION}"
    assert study.params.features["text"].recognizer == f"openai/whisper-base@{REVISION}"
    assert log.count("will download openai/whisper-base (290 MB)") == 1
    sources = study.corpus.recordings[0].sources
    assert sources["voice"] == sources["speech"] == sources["text"]
    assert sources["voice"].offset == 2


@pytest.mark.parametrize("cause", ["cannot be reached", "pip install transformers"])
def test_study_without_models_names_their_gain(speech, monkeypatch, cause):
    def raise_offline_error(_):
        raise InputError("offline")

    monkeypatch.setattr(language, "fetch_model_info", raise_offline_error)
    monkeypatch.setattr(language, "find_spec", lambda _: "pip" not in cause)
    study, log = create_and_open(speech)
    assert list(study.params.streams) == ["voice"]
    assert cause in log
    assert "would gain a speech encoder" in log


@pytest.mark.parametrize(("device", "expected"), [("cpu", [0, 0, 0, 0]), ("cuda", [0, 1, 1, 0])])
def test_jobs_that_run_encoders_request_a_gpu(speech, device, expected):
    study, _ = create_and_open(speech, device=device)
    stages = "ingest", "align", "features", "reduce"
    assert [count_stage_gpus(study, stage) for stage in stages] == expected


def test_user_settings_replace_choices(speech):
    overrides = {"streams.speech": None, "streams.text.language": "en"}
    study, _ = create_and_open(speech, **overrides, **{"tasks.label.streams": ["text"]})
    assert list(study.params.streams) == ["voice", "text"]
    assert "all-MiniLM" in study.params.streams["text"].pretrained


@pytest.mark.parametrize("options", [{}, {"column": "voice", "transcript": "Transcript"}])
def test_transcript_column_replaces_whisper_where_filled(speech, options):
    header, first, *others = (speech / "recordings.csv").read_text().splitlines()
    lines = [f"{header},Transcript", f"{first},p0.srt", *(f"{line}," for line in others)]
    (speech / "recordings.csv").write_text("\n".join(lines))
    (speech / "p0.srt").write_text("1\n00:00:00,100 --> 00:00:00,900\nGood day\n")
    overrides = {"streams.Transcript": {"kind": "text", **options}} if options else {}
    study, log = create_and_open(speech, **overrides, **{"streams.speech": None})
    assert "will download openai/whisper-base (290 MB)" in log
    assert "will download sentence-transformers/" in log
    assert "no text for 3 of the recordings, so openai/whisper-base transcribes" in log
    assert list(study.params.tasks) == ["label"]
    sources = [recording.sources["Transcript"] for recording in study.corpus.recordings[:2]]
    assert [(s.path.name, s.offset) for s in sources] == [("p0.srt", 2), ("p1.wav", 2)]


@pytest.mark.parametrize(
    ("name", "content", "active"),
    [("a.txt", "Hello", [1] * 5), ("a.csv", "start,end,text\n0.2,0.6,Hello", [0, 1, 1, 0, 0])],
)
def test_own_transcript_covers_audio_that_it_replaces(raw, name, content, active):
    (raw / name).write_text(content)
    params = build_params({"streams.text.column": "audio", "streams.text.descriptors": ["words"]})
    files = RecordingFiles("a", {"audio": Source(raw / "p0.wav"), "text": Source(raw / name)})
    track = RecordingFeatures(files, params).features("text")
    assert track.values[:, -1].tolist() == active
    assert (track.values[:, :-1] == hash_words(["Hello"])).all()


def test_exported_transcript_is_corrected_kept_and_purged(speech, monkeypatch):
    transcript = Transcript([Segment(2.25, 2.75, "my secret")])
    monkeypatch.setattr(recognition, "load_recognizer", lambda *_: None)
    monkeypatch.setattr(recognition, "transcribe_speech", lambda *_, **__: transcript)
    monkeypatch.setattr(jobs, "fetch_networks", (fetched := []).append)
    monkeypatch.setattr(jobs, "run_units", lambda *a, **_: run_units(*a, workers=0))
    root = create_and_open(speech)[0].root
    assert len(list(transcripts.export_transcripts(root))) == 12
    path = root / "transcripts/p0.text.srt"
    assert "00:00:00,250 --> 00:00:00,750\nmy secret" in path.read_text()

    path.write_text(corrected := path.read_text().replace("secret", "correction"))
    assert len(list(transcripts.export_transcripts(root))) == 9
    assert len(fetched) == 1  # only the first export had units to compute
    study = open_study(root)
    source = select_sources(study, study.corpus.recordings[0])["text"]
    assert (source.path, source.offset, path.read_text()) == (path, 2, corrected)

    purge_subject(root, "p1")
    assert not list(root.glob("transcripts/p1.*"))
    assert len(list(root.glob(".polycue/store/align/*.npz"))) == 2

    (root / "transcripts/p0.text.txt").write_text("another")
    with pytest.raises(InputError, match="which is current"):
        open_study(root)


@pytest.mark.parametrize("audio_name", ["a.wav", "a.mp3", "speech.wav"])
def test_new_audio_feeds_derived_streams_unless_transcript_is_given(tmp_path, audio_name):
    streams = {name: Stream(kind=name, column="audio") for name in ("audio", "speech", "text")}
    files = {name: {"suffix": ".wav", "with": ["audio", "speech"]} for name in streams}
    matcher = StreamMatcher(streams, files, {})
    (audio := tmp_path / audio_name).touch()
    (transcript := tmp_path / f"{audio.stem}.text.srt").touch()
    for arguments, text in (
        ([audio], audio),
        ([f"audio={audio}"], audio),
        ([tmp_path], transcript),
    ):
        (recording,) = group_recording_files(list(map(str, arguments)), matcher)
        paths = {name: source.path for name, source in recording.sources.items()}
        assert paths == {"audio": audio, "speech": audio, "text": text}
