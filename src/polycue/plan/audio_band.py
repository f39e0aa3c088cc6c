"""The band and level of an audio stream, from the sample rates of all of a study's files."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from polycue.config.params import DEMO
from polycue.errors import InputError
from polycue.plan.code_hash import compute_code_hash
from polycue.plan.study import Study, select_sources
from polycue.plan.units import UnitGraph
from polycue.records import Source
from polycue.settings import Stream
from polycue.streams.audio.band import FULL_BANDWIDTH, compute_common_bandwidth, has_mixed_rates
from polycue.streams.audio.kind import AudioKind
from polycue.streams.base import ExtractionState


def read_sample_rates(graph: UnitGraph, study: Study, name: str) -> set[float]:
    """Return the sample rates, in Hz, of the files of the audio stream `name`.

    Each is cached by the file's content, so a file is opened only once. A file that has no usable
    audio is skipped: the ingest stage reports it.
    """
    if study.params.dataset.recipe == DEMO:  # Its files have one rate, and may not exist yet.
        return set()
    stream, rates = study.params.streams[name], set[float]()
    stamp = (int(compute_code_hash(frozenset(["polycue.media.audio"]))[:12], 16),)
    for recording in study.corpus.recordings:
        if source := select_sources(study, recording).get(name):
            read_rate = partial(_read_sample_rate, source, stream)
            with suppress(InputError):
                if graph.hash_cache is None:
                    rates.add(float(read_rate()))
                else:
                    key = f"sample_rate {graph.content(source.path)} {stream.track}"
                    rates.add(float(graph.hash_cache.get_or_compute(key, stamp, read_rate)))
    return rates - {0.0}


def resolve_audio_state(study: Study, sample_rates: set[float]) -> ExtractionState:
    """Return the `bandwidth` and `normalize_level` of an audio stream with `sample_rates`."""
    kind = study.params.features["audio"]
    assert isinstance(kind, AudioKind)
    state = ExtractionState(min(kind.max_frequency, compute_common_bandwidth(sample_rates)))
    if kind.normalize_level is not None:
        return replace(state, normalize_level=kind.normalize_level)
    # In `segment` and `forecast` tasks, a frame must not depend on what else its recording holds.
    labels_clips = any(task.kind in ("classify", "regress") for task in study.params.tasks.values())
    return replace(state, normalize_level=labels_clips and has_mixed_rates(sample_rates))


def describe_audio_band(study: Study, name: str, sample_rates: set[float]) -> list[str]:
    """Return a line for each way in which the audio stream `name` is restricted, for `check`."""
    state, lines = resolve_audio_state(study, sample_rates), []
    if state.bandwidth and state.bandwidth < FULL_BANDWIDTH:
        lines.append(f"{name} is described up to {state.bandwidth:g} Hz, which all its files hold")
    if state.normalize_level:
        lines.append(
            f"each recording of {name} is scaled to one loudness; if all were recorded with the "
            "same gain, set features.audio.normalize_level: false"
        )
    return lines


def _read_sample_rate(source: Source, stream: Stream) -> str:
    from polycue.media.audio import read_sample_rate

    return str(read_sample_rate(source.path, track=stream.track) or 0)
