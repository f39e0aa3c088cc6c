"""Fitting of each stream's networks, and of the classifiers on their features."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np

from polycue.arrays import Array, State, add_key_prefix
from polycue.errors import InputError
from polycue.models.base import IGNORED, Dataset
from polycue.models.blstm.encoder import (
    CHUNK_SIZE,
    UNIMODAL_CLASSIFIER,
    BlstmEncoder,
    FeatureSource,
    extract_head_inputs,
    load_encoders,
)
from polycue.models.blstm.network import fit_network
from polycue.models.blstm.settings import BlstmSettings, ClassifierSettings
from polycue.models.blstm.windows import WindowedStream, compute_window_offsets
from polycue.models.heads import fit_head
from polycue.models.late_fusion import compute_log_prior
from polycue.models.nn.serialization import export_state
from polycue.models.nn.training import use_seed
from polycue.models.recording_normalization import MIN_RECORDING_STD, should_normalize_recordings


def fit_stream(data: Dataset, stream: str, settings: BlstmSettings) -> State:
    """Train the networks of `stream`, and fit `UNIMODAL_CLASSIFIER` on their features."""
    track, rate = data.clips[0].streams[stream], data.clips[0].rate
    blocks = {"all": slice(0, len(track.names))} if settings.networks == "joint" else track.blocks
    offsets = compute_window_offsets(settings.window, rate, max_step_count=settings.steps)
    normalize = data.kind == "segment" and settings.relative
    if normalize is None:
        normalize = should_normalize_recordings(data, stream)
    state = {
        "kind": np.array(data.kind),
        "prior": compute_log_prior(data),
        "offsets": offsets,
        "relative": np.array(normalize),
        "min_std": np.array(MIN_RECORDING_STD),
        # The median of a recording that holds several classes depends on their mix.
        "uses_medians": np.array(data.kind != "segment"),
        "names": np.array(list(blocks)),
        "columns": np.array([[columns.start, columns.stop] for columns in blocks.values()]),
    }
    frames = WindowedStream(data.clips, stream, len(track.names), state)
    targets = _concatenate_frame_targets(data)
    # If no labelled frame is valid, train on the interpolated values rather than fail.
    if (targets[frames.valid] != IGNORED).any():
        targets[~frames.valid] = IGNORED
    with use_seed(data.seed, data.device):
        for index, columns in enumerate(blocks.values()):
            network = fit_network(frames, columns, targets, data, settings)
            state |= add_key_prefix(f"network{index}", export_state(network))
    sources = [FeatureSource(BlstmEncoder(stream, state, settings.hidden), frames)]
    return state | _fit_classifier(sources, targets, data, UNIMODAL_CLASSIFIER, settings)


def fit_fusion(data: Dataset, states: Mapping[str, State], settings: BlstmSettings) -> State:
    """Fit the classifier that `fusion_*` configure, on the frames where all its streams are valid.

    Returns an empty state if this classifier equals the only stream's unimodal classifier, or if
    some class has no such frame. Scoring then averages the unimodal scores.

    Raises `InputError` if `fusion_descriptors` names a descriptor that no stream has.
    """
    is_default = all(getattr(settings, name) == value for name, value in UNIMODAL_CLASSIFIER)
    if len(states) == 1 and is_default:
        return {}
    descriptors = {str(name) for state in states.values() for name in state["names"]}
    if unknown_names := set(settings.fusion_descriptors or ()) - descriptors:
        raise InputError(
            f"models.blstm.fusion_descriptors: no stream has {', '.join(sorted(unknown_names))}; "
            f"the descriptors are {', '.join(sorted(descriptors))}"
        )
    sources = [
        FeatureSource(encoder, encoder.load_frames(data.clips))
        for encoder in load_encoders(states, settings.hidden)
        if encoder.select_networks(settings)
    ]
    targets = _concatenate_frame_targets(data)
    all_valid = np.all([source.frames.valid for source in sources], axis=0)
    fusion_targets = np.where(all_valid, targets, IGNORED)
    if not np.isin(targets[targets != IGNORED], fusion_targets).all():
        return {}
    return _fit_classifier(sources, fusion_targets, data, settings, settings)


def _concatenate_frame_targets(data: Dataset) -> Array:
    """One target per frame of all clips; a clip-level target is repeated."""
    pairs = zip(data.targets, data.clips, strict=True)
    return np.concatenate([np.broadcast_to(target, len(clip.times)) for target, clip in pairs])


def _fit_classifier(
    sources: Sequence[FeatureSource],
    targets: Array,
    data: Dataset,
    classifier: ClassifierSettings,
    settings: BlstmSettings,
) -> State:
    """Fit the heads on augmented windows.

    The networks have overfitted the original windows, so heads fitted there are overconfident.
    """
    stride = ceil((targets != IGNORED).sum() * data.frame_stride / settings.classifier_frames)
    stride = ceil(stride / data.effort)
    centers = np.concatenate(
        [np.flatnonzero(targets == label)[::stride] for label in range(len(data.classes))]
    )
    chunks = np.array_split(centers, ceil(len(centers) / CHUNK_SIZE))
    with use_seed(data.seed):
        inputs_by_chunk = [
            extract_head_inputs(sources, chunk, classifier, settings.augmentation)
            for chunk in chunks
        ]
    state: State = {}
    for index, head_inputs in enumerate(zip(*inputs_by_chunk, strict=True)):
        head_state = fit_head(
            classifier.fusion_classifier,
            np.concatenate(head_inputs),
            targets[centers],
            len(data.classes),
            seed=data.seed,
            class_weights=data.class_weights,
            c=classifier.fusion_c,
        )
        state |= add_key_prefix(f"head{index}", head_state)
    return state
