"""Generates a class's motion, a gap or a whole stream, in the units of a study's features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from polycue.models.base import IGNORED, Clip, Dataset
from polycue.models.boltzmann import gibbs
from polycue.models.boltzmann.batching import iterate_shuffled_batches, pad_examples, slice_batch
from polycue.models.boltzmann.contrastive import compute_contrastive_loss
from polycue.models.boltzmann.hidden_features import resample_to_clip_frames
from polycue.models.boltzmann.inputs import POSITION_FEATURE_COUNT, encode_positions
from polycue.models.boltzmann.layers import LayerConfig
from polycue.models.boltzmann.machine import (
    BoltzmannMachine,
    FusionLayerConfig,
    MultimodalBatch,
    StreamBatch,
    build_fused_machine,
)
from polycue.models.nn.training import train_network, use_seed
from polycue.models.run_length import find_runs
from polycue.preprocessing.pca import (
    apply_projection,
    create_missing_track,
    fit_projection,
    invert_projection,
)
from polycue.track import Track

COMPONENT_COUNT = 64
HISTORY_NOISE_STD = 1.0
INPUT_NOISE_STD = 0.5
MAX_SEQUENCE_LENGTH = 256
"""Longer training clips are split into sequences of this many frames."""
BATCH_SIZE = 8
LEARNING_RATE = 0.003


def split_by_label(dataset: Dataset) -> list[tuple[Clip, int]]:
    """Return each labelled clip with its class index, splitting clips where the label changes."""
    pairs = []
    for clip, target in zip(dataset.clips, dataset.targets, strict=True):
        if dataset.kind == "classify":
            pairs.append((clip, int(target[0])))
            continue
        for first, stop in zip(*find_runs(target), strict=True):
            start, end = first / clip.rate, stop / clip.rate
            tracks = {name: track.slice_time(start, end) for name, track in clip.streams.items()}
            tracks = {name: track for name, track in tracks.items() if track.valid.any()}
            pairs.append((Clip(tracks, end - start, clip.rate), int(target[first])))
    return [(clip, label) for clip, label in pairs if label != IGNORED and clip.streams]


@dataclass
class Generator:
    """Boltzmann machines that are trained to generate, each on first use.

    Frames are at the task's rate. A frame is conditioned on its history and on its relative
    position in the clip.
    """

    dataset: Dataset
    """Training data with unreduced features."""
    hidden_size: int = 128
    history: int = 3
    """The number of previous frames that a frame is conditioned on."""
    update_count: int = 1000

    def __post_init__(self) -> None:
        self.labeled_clips = split_by_label(self.dataset)
        self.streams = sorted({name for clip, _ in self.labeled_clips for name in clip.streams})
        self.rate = self.dataset.clips[0].rate
        self.projections = {
            name: fit_projection(
                (clip.streams[name] for clip, _ in self.labeled_clips if name in clip.streams),
                components=COMPONENT_COUNT,
            )
            for name in self.streams
        }
        self._unimodal_machines: dict[str, BoltzmannMachine] = {}
        self._cross_modal_machines: dict[str, BoltzmannMachine] = {}

    def compute_median_length(self, label: int) -> int:
        """Return the median frame count of the training clips with class index `label`."""
        lengths = [len(clip.times) for clip, index in self.labeled_clips if index == label]
        return int(np.median(lengths or [1]))

    def continue_clips(
        self, clips: Sequence[Clip], labels: Sequence[int], stream: str, *, frame_count: int
    ) -> list[Track]:
        """Continue the first `history` frames of `stream` in each clip, given its class index.

        Nothing else of a clip is used, not even its length. Each result has `history` given frames
        followed by `frame_count` generated ones.
        """
        total_count, examples = self.history + frame_count, []
        for clip, label in zip(clips, labels, strict=True):
            given = self._encode_stream(clip, stream).values[: self.history]
            values = given[torch.arange(total_count).clamp(max=len(given) - 1)]
            valid = torch.arange(total_count) < self.history
            context = _encode_frame_positions(total_count, self.compute_median_length(label))
            examples.append({stream: StreamBatch(values, valid, context)})
        layer = self._get_unimodal_machine(stream).stream_layers[stream]
        with use_seed(self.dataset.seed):
            generated = gibbs.generate_missing_frames(
                layer, pad_examples(examples)[stream], self._encode_labels(labels)
            )
        return [self._decode_stream(stream, values) for values in generated]

    def impute_stream(
        self, clips: Sequence[Clip], stream: str, labels: Sequence[int] | None = None
    ) -> list[Track]:
        """Return `stream` for each clip, with generated values wherever it is not valid.

        If every clip has `stream`, gaps are generated from its own past, and `labels` (class
        indices) are inferred if not given. Otherwise it is generated from the other streams.
        """
        has_stream = all(stream in clip.streams for clip in clips)
        if has_stream:
            machine = self._get_unimodal_machine(stream)
        else:
            machine = self._get_cross_modal_machine(stream)
        batch = pad_examples([self._encode_clip(clip, machine) for clip in clips])
        if labels is not None:
            y = self._encode_labels(labels)
        elif has_stream:
            y = self.compute_posterior(clips)
        else:
            y = torch.zeros(len(clips), machine.class_count)
        with use_seed(self.dataset.seed), torch.no_grad():
            if has_stream:
                generated = _generate_gaps(machine, batch[stream], y)
            else:
                generated = gibbs.generate_stream_by_mean_field(machine, batch, stream, y)
        tracks = []
        for clip, values in zip(clips, generated, strict=True):
            track = self._decode_stream(stream, values[: len(clip.times)])
            if stream in clip.streams:
                measured, valid = resample_to_clip_frames(clip, clip.streams[stream])
                track.values[valid] = measured[valid]
            tracks.append(track)
        return tracks

    @torch.no_grad()
    def compute_posterior(self, clips: Sequence[Clip]) -> Tensor:
        """Return (clips, classes) probabilities, from the free energy of every valid frame."""
        logits = torch.zeros(len(clips), len(self.dataset.classes))
        for name in sorted({name for clip in clips for name in clip.streams} & {*self.streams}):
            batch = pad_examples([{name: self._encode_stream(clip, name)} for clip in clips])
            frame_counts = batch[name].valid.sum(1, keepdim=True)
            logits += self._get_unimodal_machine(name).compute_paper_logits(batch) * frame_counts
        return logits.softmax(-1)

    def _get_unimodal_machine(self, stream: str) -> BoltzmannMachine:
        """Return the DCRBM of `stream`, training it on first use."""
        if stream not in self._unimodal_machines:
            width = self._encode_stream(self.labeled_clips[0][0], stream).values.shape[1]
            with use_seed(self.dataset.seed):
                config = LayerConfig(width, self.hidden_size, self.history, POSITION_FEATURE_COUNT)
                machine = BoltzmannMachine({stream: config}, len(self.dataset.classes))
                loss = partial(compute_contrastive_loss, machine, history_noise=HISTORY_NOISE_STD)
                self._train_machine(machine, loss)
            self._unimodal_machines[stream] = machine
        return self._unimodal_machines[stream]

    def _get_cross_modal_machine(self, stream: str) -> BoltzmannMachine:
        """Return the MMDCRBM that generates `stream` from the others, training it on first use."""
        if stream not in self._cross_modal_machines:
            unimodal = {name: self._get_unimodal_machine(name) for name in self.streams}
            with use_seed(self.dataset.seed):
                config = FusionLayerConfig(self.hidden_size, self.history, spacing=2)
                machine = build_fused_machine(unimodal, config)
                loss = partial(self._compute_cross_modal_loss, machine, stream)
                self._train_machine(machine, loss)
            self._cross_modal_machines[stream] = machine
        return self._cross_modal_machines[stream]

    def _compute_cross_modal_loss(
        self, machine: BoltzmannMachine, stream: str, batch: MultimodalBatch, labels: Tensor
    ) -> Tensor:
        """Return the relative squared error of generating `stream` from the other streams.

        The label is dropped with probability 0.5, and so is each input if there are several.
        """
        keep_probability = 0.5 if len(self.streams) > 2 else 1.0
        inputs = {
            name: StreamBatch(
                clean.values + INPUT_NOISE_STD * torch.randn_like(clean.values[:, :1]),
                clean.valid & (torch.rand(len(labels), 1) < keep_probability),
                clean.context,
            )
            for name, clean in batch.items()
        }
        y = self._encode_labels(labels.tolist()) * (torch.rand(len(labels), 1) < 0.5)
        generated = gibbs.generate_stream_by_mean_field(machine, inputs, stream, y)
        target, valid, _ = batch[stream]
        error, energy = ((x.square().sum(2) * valid).sum(1) for x in (generated - target, target))
        return (error / (energy + 1)).mean()

    @torch.enable_grad()
    def _train_machine(
        self, machine: BoltzmannMachine, compute_loss: Callable[[MultimodalBatch, Tensor], Tensor]
    ) -> None:
        sequences, labels = [], []
        for clip, label in self.labeled_clips:
            encoded = self._encode_clip(clip, machine)
            for first in range(0, len(clip.times), MAX_SEQUENCE_LENGTH):
                sequences.append(slice_batch(encoded, (slice(first, first + MAX_SEQUENCE_LENGTH),)))
                labels.append(label)
        batches = iterate_shuffled_batches(
            pad_examples(sequences), torch.tensor(labels), BATCH_SIZE
        )
        train_network(
            machine,
            lambda: compute_loss(*next(batches)),
            update_count=self.update_count,
            learning_rate=LEARNING_RATE,
        )

    def _encode_clip(self, clip: Clip, machine: BoltzmannMachine) -> dict[str, StreamBatch]:
        return {name: self._encode_stream(clip, name) for name in machine.stream_layers}

    def _encode_stream(self, clip: Clip, stream: str) -> StreamBatch:
        """Reduce `stream` and resample it to the clip's frames; all invalid if it is missing."""
        projection, frame_count = self.projections[stream], len(clip.times)
        track = clip.streams.get(stream) or create_missing_track(projection)
        values, valid = resample_to_clip_frames(clip, apply_projection(projection, track))
        context = _encode_frame_positions(frame_count, frame_count)
        return StreamBatch(torch.tensor(values), torch.tensor(valid), context)

    def _decode_stream(self, stream: str, values: Tensor) -> Track:
        times = np.arange(len(values)) / self.rate
        return invert_projection(self.projections[stream], values.numpy(), times)

    def _encode_labels(self, labels: Sequence[int]) -> Tensor:
        return nn.functional.one_hot(torch.tensor(labels), len(self.dataset.classes)).float()


def _encode_frame_positions(frame_count: int, clip_length: int) -> Tensor:
    return 2 * encode_positions(((torch.arange(frame_count) + 0.5) / clip_length).clamp(max=1))


def _generate_gaps(machine: BoltzmannMachine, batch: StreamBatch, y: Tensor) -> Tensor:
    """Generate each gap from its past, and correct it linearly to meet the next valid frame.

    That frame is generated too, and its error is distributed over the gap.
    """
    (layer,) = machine.stream_layers.values()
    follows_gap = batch.valid & ~batch.valid.roll(1, 1)
    follows_gap[:, 0] = False
    generated = gibbs.generate_missing_frames(
        layer, batch._replace(valid=batch.valid & ~follows_gap), y
    )
    for row, valid in enumerate(batch.valid.numpy()):
        for first, stop in zip(*find_runs(valid), strict=True):
            if not valid[first] and stop < len(valid):
                ramp = torch.arange(1, stop - first + 2)[:, None] / (stop - first + 1)
                error = batch.values[row, stop] - generated[row, stop]
                generated[row, first : stop + 1] += ramp * error
    return generated
