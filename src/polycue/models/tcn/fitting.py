"""Training of the encoders and of the fusion network."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, replace

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import State
from polycue.models.base import IGNORED, Dataset
from polycue.models.late_fusion import compute_log_prior
from polycue.models.nn.augmentation import (
    CLIP_AUGMENTATION,
    FRAME_AUGMENTATION,
    NO_AUGMENTATION,
    Augmentation,
)
from polycue.models.nn.batches import Batch
from polycue.models.nn.input_transform import normalize_clips
from polycue.models.nn.loaders import ClipLoader, CropLoader
from polycue.models.nn.serialization import export_state
from polycue.models.nn.training import compute_class_loss, train_network, use_seed
from polycue.models.pooling import choose_step_count
from polycue.models.recording_normalization import should_normalize_recordings
from polycue.models.tcn.network import (
    TcnConfig,
    TcnEncoder,
    TcnFusion,
    get_input_widths,
    load_encoders,
)
from polycue.models.tcn.settings import TcnSettings

CLIPS_PER_BATCH = 32
CROPS_PER_BATCH = 8
CALIBRATION_BATCH_SIZE = 256
MIN_BATCHES_PER_EPOCH = 6
"""Ensures that a small study gets enough updates."""
LABEL_SMOOTHING = 0.1
MIN_STRIDED_CONTEXT_STEPS = 64
"""Labels that last long need a context that reaches their boundaries."""


def fit_encoder(settings: TcnSettings, data: Dataset, stream: str) -> State:
    """Train the encoder of `stream` with its output head, and return its state."""
    step_count = 0 if data.kind == "segment" else choose_step_count(data.clips)
    context_radius = step_count / 2 if step_count else settings.context * data.clips[0].rate
    if data.frame_stride > 1:
        context_radius = max(context_radius, MIN_STRIDED_CONTEXT_STEPS)
    feature_names = data.clips[0].streams[stream].names
    config = TcnConfig(
        input_width=len(feature_names),
        channel_count=settings.channels,
        layer_count=int(np.clip(math.ceil(math.log2(context_radius) - 0.5), 2, 10)),
        output_count=max(len(data.classes), 1),
        step_count=step_count,
    )
    with use_seed(data.seed, data.device):
        encoder = TcnEncoder(stream, config).to(data.device)
        if should_normalize_recordings(data, stream):
            encoder.preparation.enable_normalization()
        loader = _build_loader(data, [encoder], config)
        calibration_batch = next(loader.sample_batches(CALIBRATION_BATCH_SIZE, NO_AUGMENTATION))
        encoder.preparation.calibrate(calibration_batch, feature_names)
        epoch_count = settings.get_epoch_count(data.kind)
        _train_on_batches(encoder, encoder, loader, data, settings, epoch_count=epoch_count)
    return export_state(encoder) | _build_metadata(data, config)


def fit_fusion(settings: TcnSettings, data: Dataset, states: Mapping[str, State]) -> State:
    """Train the fusion network on the frozen encoders in `states`, with stream dropout."""
    with use_seed(data.seed, data.device):
        encoders = [encoder.to(data.device) for encoder in load_encoders(states)]
        config = max((encoder.config for encoder in encoders), key=lambda each: each.step_count)
        fusion = TcnFusion(len(encoders), config).to(data.device)

        def compute_outputs(batch: Batch) -> Tensor:
            with torch.no_grad():
                hidden = [encoder.encode_batch(batch) for encoder in encoders]
            return fusion(hidden, [batch.valid[encoder.stream] for encoder in encoders])

        loader = _build_loader(data, encoders, config)
        epoch_count = settings.fusion_epochs or math.ceil(settings.get_epoch_count(data.kind) / 2)
        _train_on_batches(fusion, compute_outputs, loader, data, settings, epoch_count=epoch_count)
    return export_state(fusion) | _build_metadata(data, config)


def _compute_target_scaling(data: Dataset) -> tuple[float, float]:
    """Mean and standard deviation that map network outputs to ratings; (0, 1) for logits."""
    if data.kind != "regress":
        return 0.0, 1.0
    ratings = np.concatenate(data.targets)
    return float(ratings.mean()), float(ratings.std()) or 1.0


def _build_metadata(data: Dataset, config: TcnConfig) -> State:
    return {
        "shape": np.array(astuple(config)),
        "level": np.array(_compute_target_scaling(data), np.float32),
        "prior": compute_log_prior(data),
    }


def _build_loader(
    data: Dataset, encoders: Sequence[TcnEncoder], config: TcnConfig
) -> ClipLoader | CropLoader:
    clips = normalize_clips(data.clips, (encoder.preparation for encoder in encoders))
    widths, targets = get_input_widths(encoders), data.targets
    if config.is_clip_level:
        return ClipLoader(clips, widths, config.step_count, targets=targets, device=data.device)
    crop_length = min(config.receptive_field, max(len(target) for target in targets))
    return CropLoader(clips, widths, crop_length, targets=targets, device=data.device)


def _train_on_batches(
    network: nn.Module,
    compute_outputs: Callable[[Batch], Tensor],
    loader: ClipLoader | CropLoader,
    data: Dataset,
    settings: TcnSettings,
    *,
    epoch_count: int,
) -> None:
    if isinstance(loader, CropLoader):
        base_augmentation, batch_size = FRAME_AUGMENTATION, CROPS_PER_BATCH
        labeled_frame_count = sum(int((target != IGNORED).sum()) for target in data.targets)
        example_count = labeled_frame_count / loader.crop_length
    else:
        base_augmentation, batch_size = CLIP_AUGMENTATION, CLIPS_PER_BATCH
        example_count = len(data.clips)
    strengths = (settings.augmentation * strength for strength in astuple(base_augmentation))
    augmentation = replace(Augmentation(*strengths), stream_dropout=settings.fusion_stream_dropout)
    batches = loader.sample_batches(batch_size, augmentation)
    target_mean, target_std = _compute_target_scaling(data)

    def compute_loss() -> Tensor:
        batch = next(batches)
        outputs = compute_outputs(batch)
        if data.kind == "regress":
            standardized_targets = (batch.targets - target_mean) / target_std
            return nn.functional.smooth_l1_loss(outputs.flatten(), standardized_targets)
        return compute_class_loss(outputs, batch.targets, data, smoothing=LABEL_SMOOTHING)

    batches_per_epoch = max(math.ceil(example_count / batch_size), MIN_BATCHES_PER_EPOCH)
    max_update_count = math.ceil(settings.max_updates / data.frame_stride)
    update_count = math.ceil(data.effort * min(epoch_count * batches_per_epoch, max_update_count))
    train_network(
        network, compute_loss, update_count=update_count, learning_rate=settings.learning_rate
    )
