"""Scoring with trained encoders and their fusion network."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from polycue.arrays import Array, State
from polycue.models.base import Clip
from polycue.models.nn.batches import Batch
from polycue.models.nn.input_transform import normalize_clips
from polycue.models.nn.loaders import ClipLoader, score_frames
from polycue.models.nn.serialization import load_state
from polycue.models.nn.training import use_seed
from polycue.models.tcn.network import TcnConfig, TcnFusion, get_input_widths, load_encoders


@torch.no_grad()
def score_clips(
    fusion_state: State, states: Mapping[str, State], clips: Sequence[Clip]
) -> list[Array]:
    """Average the outputs of the encoders whose stream is valid, and of the fusion network.

    The fusion network counts as one more encoder, and only where at least two streams are valid.
    Where no stream is valid, class scores are the prior.

    Parameters
    ----------
    fusion_state
        From `fit_fusion`; empty if `states` has one stream.
    states
        The state from `fit_encoder` of each stream.

    Returns
    -------
    One score array per clip, shaped as described in `Model`.
    """
    if not clips:
        return []
    metadata = fusion_state or next(iter(states.values()))
    config, log_prior = TcnConfig.from_state(metadata), torch.tensor(metadata["prior"])
    with use_seed(0):  # Weight initialization must not advance the caller's generator.
        encoders = load_encoders(states)
        fusion = (
            load_state(TcnFusion(len(encoders), config), fusion_state) if fusion_state else None
        )
    target_scalings = [states[encoder.stream]["level"] for encoder in encoders]

    def score_batch(batch: Batch) -> Tensor:
        hidden = [encoder.encode_batch(batch) for encoder in encoders]
        valid = [batch.valid[encoder.stream] for encoder in encoders]
        unimodal_outputs = [
            encoder.head(sequences, mask) * std + mean
            for encoder, sequences, mask, (mean, std) in zip(
                encoders, hidden, valid, target_scalings, strict=True
            )
        ]
        is_present = torch.stack(valid)[..., None]
        if config.is_clip_level:
            is_present = is_present.any(2, keepdim=True)
        stream_counts = is_present.sum(0)
        outputs = (torch.stack(unimodal_outputs) * is_present).sum(0) / stream_counts.clamp(min=1)
        if fusion is not None:
            mean, std = metadata["level"]
            fusion_outputs = fusion(hidden, valid) * std + mean
            combined = (stream_counts * outputs + fusion_outputs) / (stream_counts + 1)
            outputs = torch.where(stream_counts > 1, combined, outputs)
        if len(log_prior):
            return torch.where(stream_counts > 0, outputs, log_prior).log_softmax(2)
        return outputs

    clips = normalize_clips(clips, (encoder.preparation for encoder in encoders))
    widths = get_input_widths(encoders)
    if config.is_clip_level:
        batches = ClipLoader(clips, widths, config.step_count).iterate_in_order()
        return [scores for batch in batches for scores in score_batch(batch).numpy()]
    margin = config.receptive_field  # The radius of an encoder plus that of the fusion network.
    return [score_frames(score_batch, clip, widths, margin=margin) for clip in clips]
