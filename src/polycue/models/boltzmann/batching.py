"""Padded batches of sequences that differ in length. Frames are not resampled."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from polycue.models.boltzmann.machine import MultimodalBatch, StreamBatch, find_valid_frames

type BatchIterator = Iterator[tuple[MultimodalBatch, Tensor]]
"""Infinitely many batches, each with class indices (B,) or (B, T), negative where unknown."""


def pad_examples(examples: Sequence[MultimodalBatch]) -> dict[str, StreamBatch]:
    """Stack `examples`, whose tensors lack the batch axis. Padding frames are not valid."""
    batch = {}
    for stream in examples[0]:
        sequences = [example[stream] for example in examples]
        contexts = [sequence.context for sequence in sequences if sequence.context is not None]
        batch[stream] = StreamBatch(
            pad_sequence([sequence.values for sequence in sequences], batch_first=True),
            pad_sequence([sequence.valid for sequence in sequences], batch_first=True),
            pad_sequence(contexts, batch_first=True) if contexts else None,
        )
    return batch


def slice_batch(
    batch: MultimodalBatch, index: tuple[Tensor | slice, ...]
) -> dict[str, StreamBatch]:
    """Apply `index` to the leading axes (examples, then frames) of every tensor in `batch`."""
    return {
        stream: StreamBatch(
            values[index], valid[index], None if context is None else context[index]
        )
        for stream, (values, valid, context) in batch.items()
    }


def iterate_shuffled_batches(
    examples: MultimodalBatch, targets: Tensor, batch_size: int
) -> BatchIterator:
    """Yield batches of `examples` (N, T, ...) and their `targets` (N,), reshuffled every epoch.

    Each batch is cut after its last valid frame. The iterator never ends.
    """
    valid = find_valid_frames(examples)
    lengths = (valid * torch.arange(valid.shape[1], device=valid.device)).amax(1) + 1
    while True:
        for indices in torch.randperm(len(targets)).split(batch_size):
            frames = slice(int(lengths[indices].max()))
            yield slice_batch(examples, (indices, frames)), targets[indices]
