"""Training and scoring of `mmdcrbm` on a study's clips.

With the hybrid objective, every layer first trains without some held-out groups, and then
continues on all groups. The machines of the first part ("pilot" machines) are kept. Their logits
on the held-out groups determine the weight of each stream in the fusion, which cannot be estimated
on data that the machines were trained on.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import torch

from polycue.arrays import Array, State, add_key_prefix, select_key_prefix
from polycue.models.base import IGNORED, Clip, Dataset
from polycue.models.boltzmann.contrastive import train_contrastive
from polycue.models.boltzmann.hybrid import fit_term_weights, initialize_label_weights, train_hybrid
from polycue.models.boltzmann.inputs import InputEncoder
from polycue.models.boltzmann.machine import (
    BoltzmannMachine,
    FusionLayerConfig,
    build_fused_machine,
    export_machine,
    load_machine,
)
from polycue.models.boltzmann.settings import MmdcrbmSettings
from polycue.models.holdout import assign_inner_folds
from polycue.models.late_fusion import compute_log_prior, compute_log_weights
from polycue.models.nn.augmentation import NO_AUGMENTATION, Augmentation
from polycue.models.nn.training import compute_class_loss, use_seed

LABEL_SMOOTHING = 0.1
PILOT_FRACTION = 0.35
"""The fraction of the epochs that is trained without the held-out groups."""
INNER_FOLD_COUNT = 4
"""One of this many folds is held out from the pilot machines."""

# Milder than a deep network's augmentation, to which a single layer cannot become invariant.
CLIP_AUGMENTATION = Augmentation(channel_dropout=0.05, channel_mixing=0.15, stream_dropout=0.2)
FRAME_AUGMENTATION = Augmentation(
    time_warp=0.25, gain_std=0.2, channel_mixing=0.15, offset_std=0.3, stream_dropout=0.2
)


def fit_stream(settings: MmdcrbmSettings, data: Dataset, stream: str) -> State:
    """Fit the DCRBM of `stream`, and return the arrays of its machine, encoder and pilot.

    `settings` comes from `Model.for_stream`, so `hidden` and `history` are single numbers.
    """
    with use_seed(data.seed, data.device):
        encoder = InputEncoder.from_dataset(
            data,
            [stream],
            window_duration=settings.window,
            unit_variance=settings.objective == "paper",
        )
        layer_config = encoder.build_layer_config(
            stream,
            hidden_count=cast(int, settings.hidden),
            history_length=cast(int, settings.history),
            spacing=_compute_history_spacing(settings, data),
        )
        machine = BoltzmannMachine({stream: layer_config}, len(data.classes))
        if settings.objective == "paper":
            _train_machine(settings, machine, encoder, data, settings.epochs)
            return _export_state(settings, machine, encoder, data)
        initialize_label_weights(machine.top_layer)
        pilot_data, _ = _split_held_out(data)
        _train_machine(settings, machine, encoder, pilot_data, settings.epochs * PILOT_FRACTION)
        pilot_state = add_key_prefix("pilot", export_machine(machine))
        _train_machine(settings, machine, encoder, data, settings.epochs * (1 - PILOT_FRACTION))
        return _export_state(settings, machine, encoder, data) | pilot_state


def fit_fusion(settings: MmdcrbmSettings, data: Dataset, states: Mapping[str, State]) -> State:
    """Fit the MMDCRBM: a fusion layer over the machines in `states`, from `fit_stream`."""
    states = dict(sorted(states.items()))
    is_hybrid = settings.objective == "hybrid"
    epochs = settings.epochs * settings.fusion_effort
    fusion_config = FusionLayerConfig(
        hidden_count=settings.fusion_hidden,
        history_length=settings.fusion_history,
        spacing=_compute_history_spacing(settings, data),
        skip_connections=is_hybrid,
    )
    with use_seed(data.seed, data.device):
        encoder = InputEncoder.from_encoders(list(map(InputEncoder.from_state, states.values())))
        stream_machines = {stream: load_machine(state) for stream, state in states.items()}
        machine = build_fused_machine(stream_machines, fusion_config)
        if is_hybrid:
            stream_pilots = {
                stream: load_machine(select_key_prefix("pilot", state))
                for stream, state in states.items()
            }
            pilot = build_fused_machine(stream_pilots, fusion_config)
            initialize_label_weights(pilot.top_layer)
            pilot_data, held_out_data = _split_held_out(data)
            _train_machine(settings, pilot, encoder, pilot_data, epochs * PILOT_FRACTION)
            machine.top_layer.load_state_dict(pilot.top_layer.state_dict())
            if held_out_data.clips:
                pilot.log_prior = torch.tensor(compute_log_prior(data))
                machine.trust = _fit_held_out_weights(pilot, encoder, held_out_data)
            epochs *= 1 - PILOT_FRACTION
        _train_machine(settings, machine, encoder, data, epochs)
        return _export_state(settings, machine, encoder, data)


def score_clips(settings: MmdcrbmSettings, state: State, clips: Sequence[Clip]) -> list[Array]:
    """Compute log-probabilities of `clips` under a `state` from `fit_stream` or `fit_fusion`.

    Returns (1, classes) for each clip to classify, or (frames, classes) for each recording.
    """
    machine, encoder = load_machine(state), InputEncoder.from_state(state)
    is_hybrid = settings.objective == "hybrid"
    compute_logits = machine.compute_hybrid_logits if is_hybrid else machine.compute_paper_logits
    log_weights = torch.tensor(state.get("log_weights", 0))
    return encoder.score_clips(
        lambda batch: (compute_logits(batch, encoder.pooling) + log_weights).log_softmax(-1),
        clips,
        receptive_field=machine.receptive_field,
    )


def _export_state(
    settings: MmdcrbmSettings, machine: BoltzmannMachine, encoder: InputEncoder, data: Dataset
) -> State:
    if settings.objective == "hybrid":
        machine.log_prior = torch.tensor(compute_log_prior(data))
    state = export_machine(machine) | encoder.to_state()
    # Contrastive divergence ignores the class weights, so they are applied to its logits.
    is_unweighted = settings.objective == "paper"
    return state | {"log_weights": compute_log_weights(data)} if is_unweighted else state


def _train_machine(
    settings: MmdcrbmSettings,
    machine: BoltzmannMachine,
    encoder: InputEncoder,
    data: Dataset,
    epochs: float,
) -> None:
    machine.to(data.device)
    encoder.transforms.to(data.device)
    update_count = math.ceil(epochs * encoder.count_epoch_batches(data))
    if settings.objective == "paper":
        train_contrastive(
            machine,
            encoder.sample_batches(data, NO_AUGMENTATION),
            update_count=update_count,
            learning_rate=settings.contrastive_rate,
        )
    else:
        augmentation = CLIP_AUGMENTATION if encoder.is_clip_level else FRAME_AUGMENTATION
        train_hybrid(
            machine,
            encoder.sample_batches(data, augmentation),
            partial(compute_class_loss, data=data, smoothing=LABEL_SMOOTHING),
            update_count=update_count,
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            generative_weight=settings.generative_weight,
            pooling=encoder.pooling,
            frame_stride=2 if encoder.step_count > 1 else 1,
        )
    machine.cpu()
    encoder.transforms.cpu()


def _split_held_out(data: Dataset) -> tuple[Dataset, Dataset]:
    """Return the training part and one inner fold, which is empty if it would take every label."""
    folds = assign_inner_folds(
        data.groups, len(data.clips), fold_count=INNER_FOLD_COUNT, seed=data.seed
    )
    is_held_out = folds == 0
    training_indices = np.flatnonzero(~is_held_out).tolist()
    is_held_out &= any((data.targets[index] != IGNORED).any() for index in training_indices)
    return _select_clips(data, ~is_held_out), _select_clips(data, is_held_out)


def _select_clips(data: Dataset, mask: Array) -> Dataset:
    indices = np.flatnonzero(mask).tolist()
    return replace(
        data,
        clips=[data.clips[index] for index in indices],
        targets=[data.targets[index] for index in indices],
    )


def _fit_held_out_weights(
    pilot: BoltzmannMachine, encoder: InputEncoder, held_out_data: Dataset
) -> torch.Tensor:
    clip_terms = encoder.score_clips(
        partial(pilot.compute_hybrid_terms, pooling=encoder.pooling),
        held_out_data.clips,
        receptive_field=pilot.receptive_field,
    )
    terms, targets = np.concatenate(clip_terms), np.concatenate(held_out_data.targets)
    # Neighbouring frames are redundant, so a recording contributes one row a second.
    stride = 1 if encoder.is_clip_level else math.ceil(held_out_data.clips[0].rate)
    rows = np.flatnonzero(targets != IGNORED)[::stride]
    return fit_term_weights(
        torch.tensor(terms[rows]),
        torch.tensor(targets[rows]).long(),
        log_prior=pilot.log_prior,
        class_weights=torch.tensor(compute_log_weights(held_out_data)).exp(),
    )


def _compute_history_spacing(settings: MmdcrbmSettings, data: Dataset) -> int:
    """Convert `settings.spacing` from seconds to frames."""
    return max(1, round(settings.spacing * data.clips[0].rate)) if data.kind == "segment" else 1
