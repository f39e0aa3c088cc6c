"""A file's sample rate must not reach its features."""

import wave
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample_poly
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from polycue.config.validate import validate_params
from polycue.features.audio_chunks import split_audio_chunks
from polycue.features.audio_filter import limit_bandwidth
from polycue.media.audio import probe_audio
from polycue.plan.file_hash import FileHashCache, compute_content_hash
from polycue.plan.recordings import add_streams, describe_extraction_states
from polycue.plan.study import Study
from polycue.plan.units import UnitGraph
from polycue.records import Corpus, Recording, Source
from polycue.streams.audio.band import find_bandwidth_problem
from polycue.streams.audio.kind import VOICE_SPECS, AudioKind
from polycue.streams.audio.voice import measure_activity
from polycue.streams.base import ExtractionState, StreamInput
from polycue.track import concatenate_tracks
from tests.features.voice.synthetic_voice import synthesize_speech, write_wav


def create_study(directory, rates, *, resample=False, task="classify", seconds=0.5):
    """Write white noise at each of `rates`: drawn at that rate, or resampled from 48 kHz."""
    rng, recordings = np.random.default_rng(0), []
    for index, rate in enumerate(rates):
        noise = rng.normal(0, 2000, round(seconds * (48_000 if resample else rate)))
        samples = resample_poly(noise, rate, 48_000) if resample else noise
        with wave.open(str(path := directory / f"{index}.wav"), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(samples.astype("<i2").tobytes())
        recordings.append(Recording(path.stem, path.stem, path.stem, {"voice": Source(path)}))
    tree = {"dataset": {"path": "."}, "streams": {"voice": {"kind": "audio"}}}
    params = validate_params(tree | {"tasks": {"label": {"kind": task}}})
    return Study(directory, directory, params, Corpus(tuple(recordings)))


def create_graph(study):
    cache = FileHashCache(study.home / "contents.json")
    return UnitGraph(lambda path: compute_content_hash(path, cache), hash_cache=cache)


def resolve_state(study):
    return ExtractionState(**describe_extraction_states(create_graph(study), study)["voice"])


def score_rate_classifier(study, state):
    """Return the accuracy of telling odd from even recordings by each descriptor, at its best."""
    names = [name for name in AudioKind.descriptor_specs if name not in VOICE_SPECS]
    kind, stream = AudioKind(descriptors=names), study.params.streams
    tracks = [
        concatenate_tracks(
            kind.extract(StreamInput(r.sources["voice"], stream["voice"], {}, state))
        )
        for r in study.corpus.recordings
    ]
    means = np.array([track.values.mean(axis=0) for track in tracks])
    model, labels = make_pipeline(StandardScaler(), LogisticRegression()), np.arange(len(means)) % 2
    return max(
        cross_val_score(model, means[:, columns], labels, cv=3).mean()
        for columns in tracks[0].blocks.values()
    )


@pytest.mark.parametrize("rates", [(8000, 16_000), (16_000, 44_100)])
@pytest.mark.parametrize("resample", [False, True])
def test_sample_rate_cannot_be_classified(tmp_path, rates, resample):
    study = create_study(tmp_path, rates * 45, resample=resample)
    # Chance is 0.5, with a standard deviation of 0.053.
    assert score_rate_classifier(study, resolve_state(study)) < 0.66


def test_sample_rate_can_be_classified_in_full_band(tmp_path):
    study = create_study(tmp_path, (8000, 16_000) * 6)
    assert score_rate_classifier(study, ExtractionState()) == 1


def compute_voice_differences(study, state):
    """Return each voice feature's mean change from even to odd recordings, in SDs of its frames."""
    kind, stream = AudioKind(descriptors=list(VOICE_SPECS)), study.params.streams["voice"]
    values = []
    for recording in study.corpus.recordings:
        source = recording.sources["voice"]
        activity = measure_activity(source, stream, probe_audio(source), bandwidth=state.bandwidth)
        stream_input = StreamInput(source, stream, {"activity": activity}, state)
        track = concatenate_tracks(kind.extract(stream_input))
        values.append(np.where(track.measured, track.values, np.nan))
    even, odd = np.vstack(values[::2]), np.vstack(values[1::2])
    return abs(np.nanmean(odd, 0) - np.nanmean(even, 0)) / np.nanstd(even, 0).clip(1e-6)


@pytest.mark.parametrize("rates", [(8000, 16_000), (16_000, 44_100)])
def test_sample_rate_does_not_change_voice_descriptors(tmp_path, rates):
    study = create_study(tmp_path, rates * 2)
    for index, rate in enumerate(rates * 2):
        voice = synthesize_speech([(0.2, 1.4), (1.8, 3)], seconds=3.2, pitch=(110, 200)[index // 2])
        noise = np.random.default_rng(0).normal(0, 0.003, 3 * len(voice))
        samples = resample_poly(resample_poly(voice, 3, 1) + noise, rate, 48_000)
        write_wav(tmp_path / f"{index}.wav", samples, rate)
    assert compute_voice_differences(study, resolve_state(study)).max() < 0.1
    if min(rates) < 16_000:  # Without the common band, the same measure finds the rate.
        assert compute_voice_differences(study, ExtractionState()).max() > 0.5


@pytest.mark.parametrize(
    ("rates", "task", "expected"),
    [
        ([16_000], "classify", (8000, False)),
        ([44_100, 48_000], "classify", (8000, False)),
        ([8000], "classify", (3400, False)),
        ([8000, 48_000], "classify", (3400, True)),
        ([8000, 48_000], "segment", (3400, False)),
    ],
)
def test_band_and_level_are_restricted_only_as_needed(tmp_path, rates, task, expected):
    state = resolve_state(create_study(tmp_path, rates, task=task))
    assert (state.bandwidth, state.normalize_level) == expected
    assert not any(find_bandwidth_problem(state.bandwidth, rate) for rate in [*rates, 16_000])


def test_narrower_file_than_model_has_reason():
    assert "max_frequency: 3400" in find_bandwidth_problem(8000, 8000)
    assert find_bandwidth_problem(None, 8000) is None


def test_waveform_for_encoders_keeps_band_and_loses_rest():
    times = np.arange(16_000) / 16_000
    low, high = (0.5 * np.sin(2 * np.pi * frequency * times) for frequency in (3100, 3410))
    (chunk,) = limit_bandwidth(split_audio_chunks([(0.0, low + high)]), 3400)
    assert np.abs(chunk.samples - low)[400:-400].max() < 1e-5


def test_added_recording_changes_no_key_and_planning_opens_no_known_file(tmp_path, monkeypatch):
    study = create_study(tmp_path, [8000, 16_000, 16_000])
    graph = create_graph(study)
    keys = {unit.key for unit in add_streams(graph, study)["voice"].features.values()}
    graph.hash_cache.save()
    monkeypatch.delattr("polycue.media.audio.read_sample_rate")
    smaller = replace(study, corpus=Corpus(study.corpus.recordings[:2]))
    units = add_streams(create_graph(smaller), smaller)["voice"].features.values()
    assert {unit.key for unit in units} < keys
