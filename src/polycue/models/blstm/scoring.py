"""Scoring with trained networks and their classifiers."""

from collections.abc import Mapping, Sequence

import numpy as np

from polycue.arrays import Array, State, select_key_prefix
from polycue.models.base import Clip
from polycue.models.blstm.encoder import (
    CHUNK_SIZE,
    UNIMODAL_CLASSIFIER,
    FeatureSource,
    extract_head_inputs,
    load_encoders,
)
from polycue.models.blstm.settings import BlstmSettings, ClassifierSettings
from polycue.models.heads import log_softmax, score_head


def score_clips(
    fusion_state: State,
    states: Mapping[str, State],
    clips: Sequence[Clip],
    settings: BlstmSettings,
    *,
    chunk_size: int = CHUNK_SIZE,
) -> list[Array]:
    """Score `clips`, `chunk_size` frames at a time.

    Parameters
    ----------
    fusion_state
        From `fit_fusion`; may be empty.
    states
        The state from `fit_stream` of each stream.

    Returns
    -------
    Log-probabilities of each clip: (frames, classes) for `segment`; for `classify`, (1, classes)
    from the mean over the valid frames.
    """
    encoders, clip_scores = load_encoders(states, settings.hidden), []
    for clip in clips:
        sources = [FeatureSource(encoder, encoder.load_frames([clip])) for encoder in encoders]
        frame_count = len(clip.times)
        scores = np.empty((frame_count, len(encoders[0].state["prior"])), np.float32)
        for start in range(0, frame_count, chunk_size):
            centers = np.arange(start, min(start + chunk_size, frame_count))
            scores[centers] = _score_frames(fusion_state, sources, centers, settings)
        if encoders[0].state["kind"] == "classify":
            any_valid = np.any([source.frames.valid for source in sources], axis=0)
            scores = log_softmax(scores[any_valid | ~any_valid.any()].mean(axis=0, keepdims=True))
        clip_scores.append(scores)
    return clip_scores


def _score_frames(
    fusion_state: State,
    sources: Sequence[FeatureSource],
    centers: Array,
    classifier: ClassifierSettings,
) -> Array:
    """Use the fusion classifier where all its streams are valid.

    Elsewhere, average the unimodal scores of the valid streams; without any, use the prior.
    """
    log_prior = sources[0].encoder.state["prior"]
    totals, counts = np.zeros((len(centers), len(log_prior))), np.zeros((len(centers), 1))

    def accumulate_scores(
        state: State, inputs: Sequence[FeatureSource], settings: ClassifierSettings, rows: Array
    ) -> None:
        if rows.any():
            head_scores = [
                score_head(select_key_prefix(f"head{index}", state), x)
                for index, x in enumerate(extract_head_inputs(inputs, centers[rows], settings))
            ]
            totals[rows] += np.mean(head_scores, axis=0)
            counts[rows] += 1

    fusion_sources = [s for s in sources if fusion_state and s.encoder.select_networks(classifier)]
    all_valid = np.all([source.frames.valid[centers] for source in fusion_sources], axis=0)
    is_fused = all_valid & bool(fusion_sources)
    accumulate_scores(fusion_state, fusion_sources, classifier, is_fused)
    for source in sources:
        unimodal_rows = source.frames.valid[centers] & ~is_fused
        accumulate_scores(source.encoder.state, [source], UNIMODAL_CLASSIFIER, unimodal_rows)
    return log_softmax(np.where(counts > 0, totals / np.maximum(counts, 1), log_prior))
