"""An estimator for all six Boltzmann models on NumPy arrays, for use outside the pipeline."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor, nn

from polycue.arrays import Array
from polycue.errors import InputError
from polycue.models.boltzmann.batching import iterate_shuffled_batches, pad_examples, slice_batch
from polycue.models.boltzmann.contrastive import run_bottom_up_pass, train_contrastive
from polycue.models.boltzmann.gibbs import generate_missing_frames, generate_stream_by_gibbs
from polycue.models.boltzmann.hybrid import initialize_label_weights, train_hybrid
from polycue.models.boltzmann.layers import LayerConfig
from polycue.models.boltzmann.machine import (
    BoltzmannMachine,
    FusionLayerConfig,
    MultimodalBatch,
    StreamBatch,
    build_fused_machine,
    find_valid_frames,
)
from polycue.models.nn.training import use_seed

type StreamExamples = Array | Sequence[Array]
"""(N, V) vectors, or N sequences (T, V) of any lengths. A frame that contains NaN is missing."""
type EstimatorInput = StreamExamples | Mapping[str, StreamExamples]
"""One stream, or several by name that have the same frames."""

DEFAULT_STREAM_NAME = "data"
SCORING_FRAME_COUNT = 512
"""Frames that are scored together, so that their hidden units fit in the processor's cache."""


@dataclass
class Boltzmann:
    """A restricted Boltzmann machine (RBM) with a scikit-learn-style interface.

    It is conditional if `history` is positive, discriminative if it is fitted with labels, and
    multimodal if it is fitted on several streams.

    Every method takes `data` as (N, V) vectors, as N sequences (T, V) of any lengths, or as a map
    from stream name to either. A frame that contains NaN is missing.

    Parameters
    ----------
    hidden, history
        Hidden units, and past frames to condition on: one number, or a map by stream name.
    binary
        Whether the visible units are binary: one value, or a map by stream name. Otherwise they
        are Gaussian, and the data should be standardised.
    fusion_hidden, fusion_history
        Hidden units and past frames of the fusion layer.
    objective
        "hybrid" minimises the exact label loss; "paper" uses only contrastive divergence.
        Without labels the objective is always the paper's.
    generative_weight
        The weight of contrastive divergence in the hybrid objective.
    epochs, batch
        Passes over the examples for each layer, and examples in a training batch.
    rate
        The peak learning rate; by default 0.015, or 0.01 for the paper's objective.
    seed
        The random seed of `fit` and `fill`.

    Attributes
    ----------
    machine
        The fitted torch module.
    classes
        (C,) sorted distinct labels; empty after fitting without labels.
    """

    hidden: int | Mapping[str, int] = 128
    history: int | Mapping[str, int] = 0
    binary: bool | Mapping[str, bool] = False
    fusion_hidden: int = 128
    fusion_history: int = 0
    objective: Literal["hybrid", "paper"] = "hybrid"
    generative_weight: float = 0.001
    epochs: int = 50
    batch: int = 32
    rate: float | None = None
    seed: int = 0
    machine: BoltzmannMachine = field(init=False, repr=False)
    classes: Array = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.rate is not None and not self.rate > 0:
            raise InputError(f"rate must be a positive learning rate or None, not {self.rate}")
        for name in ("epochs", "batch", "fusion_hidden"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1, not {getattr(self, name)}")
        if self.objective not in ("hybrid", "paper"):
            raise InputError(f"objective must be 'hybrid' or 'paper', not {self.objective!r}")

    def fit(self, data: EstimatorInput, labels: Array | Sequence[object] | None = None) -> Self:
        """Fit each stream's layer, then the fusion layer. `labels` is (N,), or None."""
        examples = _convert_to_batch(data)
        example_count = len(find_valid_frames(examples))
        self.classes, class_indices = np.unique(
            np.asarray([] if labels is None else labels), return_inverse=True
        )
        if labels is None:
            targets = torch.zeros(example_count, dtype=torch.long)
        elif len(class_indices) == example_count:
            targets = torch.tensor(class_indices)
        else:
            raise InputError(
                f"labels has {len(class_indices)} entries, but data has {example_count} examples"
            )
        with use_seed(self.seed):
            stream_machines = {}
            for stream, stream_batch in examples.items():
                config = LayerConfig(
                    visible_count=stream_batch.values.shape[-1],
                    hidden_count=self._get_stream_setting("hidden", stream),
                    history_length=self._get_stream_setting("history", stream),
                    binary=bool(self._get_stream_setting("binary", stream)),
                )
                self.machine = BoltzmannMachine({stream: config}, len(self.classes))
                self._train_machine({stream: stream_batch}, targets)
                stream_machines[stream] = self.machine
            if len(stream_machines) > 1:
                fusion_config = FusionLayerConfig(
                    self.fusion_hidden, self.fusion_history, skip_connections=self._is_hybrid
                )
                self.machine = build_fused_machine(stream_machines, fusion_config)
                self._train_machine(examples, targets)
        return self

    @torch.no_grad()
    def predict_log_proba(self, data: EstimatorInput) -> Array:
        """Return log-probabilities (N, C). `data` may hold any subset of the fitted streams."""
        examples, machine = self._prepare_batch(data), self.machine
        if not len(self.classes):
            raise InputError("this model was fitted without labels, so it cannot classify")
        compute_logits = (
            machine.compute_hybrid_logits if self._is_hybrid else machine.compute_paper_logits
        )
        example_count, frame_count = find_valid_frames(examples).shape
        batch_size = math.ceil(SCORING_FRAME_COUNT / frame_count)
        logits = [
            compute_logits(slice_batch(examples, (slice(start, start + batch_size),)))
            for start in range(0, example_count, batch_size)
        ]
        return torch.cat(logits).log_softmax(-1).numpy()

    def predict(self, data: EstimatorInput) -> Array:
        """Return the most probable label of each example in `data`, (N,)."""
        class_indices = self.predict_log_proba(data).argmax(1)
        return self.classes[class_indices]

    @torch.no_grad()
    def transform(self, data: EstimatorInput) -> Array:
        """Return the hidden means (N, longest T, H) of `data`, without the label term.

        They are the fusion layer's if it was trained with the paper's objective, and otherwise
        those of all streams, concatenated.
        """
        examples = self._prepare_batch(data)
        windows = self.machine.build_windows(examples)
        zero_labels = torch.zeros(len(self.classes))
        if self._is_hybrid or not self.machine.fusion:
            hidden_means = [
                layer.compute_hidden_mean(windows[stream], zero_labels)
                for stream, layer in self.machine.stream_layers.items()
            ]
            return torch.cat(hidden_means, -1).numpy()
        return np.asarray(run_bottom_up_pass(self.machine, windows, zero_labels).fusion_hidden)

    def fill(
        self,
        data: EstimatorInput,
        labels: Sequence[object] | None = None,
        *,
        stream: str = DEFAULT_STREAM_NAME,
    ) -> Array:
        """Return the values (N, longest T, V) of `stream`, with its missing frames generated.

        A multimodal machine generates them from the other streams of `data`, which needs the
        paper's objective. `labels` (N,) are inferred if they are not given.
        """
        examples = self._prepare_batch(data)
        if not len(self.classes):
            label_vectors = torch.zeros(len(find_valid_frames(examples)), 0)
        elif labels is None:
            label_vectors = torch.tensor(self.predict_log_proba(data)).exp()
        else:
            label_vectors = self._encode_labels(np.asarray(labels))
        with use_seed(self.seed):
            if not self.machine.fusion:
                ((name, layer),) = self.machine.stream_layers.items()
                return generate_missing_frames(layer, examples[name], label_vectors).numpy()
            if self._is_hybrid:
                raise InputError(
                    "a fusion layer fitted with objective='hybrid' cannot generate a stream; "
                    "fit with objective='paper'"
                )
            if stream not in examples:
                raise InputError(f"stream must be one of {sorted(examples)}, not {stream!r}")
            return generate_stream_by_gibbs(self.machine, examples, stream, label_vectors).numpy()

    @property
    def _is_hybrid(self) -> bool:
        return self.objective == "hybrid" and len(self.classes) > 0

    def _get_stream_setting(self, name: str, stream: str) -> int:
        setting = getattr(self, name)
        if isinstance(setting, Mapping) and stream not in setting:
            raise InputError(f"{name} has no entry for stream {stream!r}, only for {list(setting)}")
        return int(setting[stream] if isinstance(setting, Mapping) else setting)

    def _train_machine(self, examples: MultimodalBatch, targets: Tensor) -> None:
        batches = iterate_shuffled_batches(examples, targets, self.batch)
        update_count = self.epochs * math.ceil(len(targets) / self.batch)
        if not self._is_hybrid:
            train_contrastive(
                self.machine, batches, update_count=update_count, learning_rate=self.rate or 0.01
            )
            return
        initialize_label_weights(self.machine.top_layer)
        train_hybrid(
            self.machine,
            batches,
            nn.CrossEntropyLoss(label_smoothing=0.1),
            update_count=update_count,
            learning_rate=self.rate or 0.015,
            weight_decay=0.1,
            generative_weight=self.generative_weight,
        )

    def _encode_labels(self, labels: Array) -> Tensor:
        one_hot = labels[:, None] == self.classes
        if unknown_labels := labels[~one_hot.any(1)].tolist():
            raise InputError(
                f"labels contains {unknown_labels[0]!r}, which is not among the fitted classes "
                f"{self.classes.tolist()}"
            )
        return torch.tensor(one_hot).float()

    def _prepare_batch(self, data: EstimatorInput) -> dict[str, StreamBatch]:
        """Check `data` against the fitted streams, and add each absent one as all invalid."""
        if not hasattr(self, "machine"):
            raise InputError("this model is not fitted; call fit() first")
        batch = _convert_to_batch(data)
        layers = self.machine.stream_layers
        widths = {stream: layer.config.visible_count for stream, layer in layers.items()}
        for stream, stream_batch in batch.items():
            if (width := stream_batch.values.shape[-1]) != widths.get(stream):
                raise InputError(
                    f"stream {stream} has {width} features, but the fitted streams and their "
                    f"feature counts are {widths}"
                )
        all_invalid = torch.zeros_like(find_valid_frames(batch))
        return batch | {
            stream: StreamBatch(torch.zeros(*all_invalid.shape, widths[stream]), all_invalid)
            for stream in widths.keys() - batch.keys()
        }


def _convert_to_batch(data: EstimatorInput) -> dict[str, StreamBatch]:
    streams = data if isinstance(data, Mapping) else {DEFAULT_STREAM_NAME: data}
    batch = {}
    for stream, examples in streams.items():
        if isinstance(examples, np.ndarray):
            sequences = examples.reshape(len(examples), -1, examples.shape[-1])
            batch[stream] = _mask_missing_frames(sequences)
        else:
            batch |= pad_examples(
                [{stream: _mask_missing_frames(np.atleast_2d(example))} for example in examples]
            )
    shapes = {stream: tuple(stream_batch.valid.shape) for stream, stream_batch in batch.items()}
    if len(set(shapes.values())) != 1:
        raise InputError(f"the streams of data differ in (examples, frames): {shapes}")
    return batch


def _mask_missing_frames(array: Array) -> StreamBatch:
    values = np.array(array, np.float32)
    valid = np.isfinite(values).all(-1)
    values[~valid] = 0
    return StreamBatch(torch.from_numpy(values), torch.from_numpy(valid))
