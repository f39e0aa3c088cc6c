"""Larochelle and Bengio's hybrid objective: the exact label loss plus a weighted generative one."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from polycue.models.boltzmann.batching import BatchIterator, slice_batch
from polycue.models.boltzmann.contrastive import compute_contrastive_loss
from polycue.models.boltzmann.layers import HiddenLayer
from polycue.models.boltzmann.machine import BoltzmannMachine, TemporalPooling
from polycue.models.nn.batches import compute_masked_mean
from polycue.models.nn.optimizer import AdamW
from polycue.models.nn.training import train_network

TERM_WEIGHT_UPDATE_COUNT = 100
TERM_WEIGHT_PENALTY = 10.0
"""The cost, in nats, of moving a term's weight from 1 to 0."""
GENERATIVE_INTERVAL = 8
"""The generative loss is computed once in this many batches, and multiplied by this number."""
GENERATIVE_BATCH_SIZE = 4
"""Examples of a batch on which the generative loss is estimated."""


def train_hybrid(
    machine: BoltzmannMachine,
    batches: BatchIterator,
    compute_label_loss: Callable[[Tensor, Tensor], Tensor],
    *,
    update_count: int,
    learning_rate: float,
    weight_decay: float,
    generative_weight: float,
    pooling: TemporalPooling = compute_masked_mean,
    frame_stride: int = 1,
) -> None:
    """Train the top layer of `machine` in place, on `update_count` batches.

    Parameters
    ----------
    compute_label_loss
        Maps pooled logits and targets to a scalar loss.
    generative_weight
        The weight of contrastive divergence in the loss of a single-stream machine. A fusion
        layer learns from the labels alone, and the streams' layers below it do not change.
    frame_stride
        The label loss uses one frame in this many, from a random offset.
    """
    batch_counter = itertools.count()

    def compute_loss() -> Tensor:
        batch, targets = next(batches)
        frames = slice(int(torch.randint(frame_stride, ())), None, frame_stride)
        if machine.fusion:
            logits = machine.compute_fusion_logits(batch, pooling, frames)
            return compute_label_loss(logits, targets)
        with parametrize.cached():
            logits = machine.compute_stream_logits(next(iter(batch)), batch, pooling, frames)
            loss = compute_label_loss(logits, targets)
            if generative_weight and next(batch_counter) % GENERATIVE_INTERVAL == 0:
                subset = slice(GENERATIVE_BATCH_SIZE)
                generative_loss = compute_contrastive_loss(
                    machine, slice_batch(batch, (subset,)), targets[subset]
                )
                loss = loss + GENERATIVE_INTERVAL * generative_weight * generative_loss
        return loss

    with _center_label_bias(machine.top_layer):
        train_network(
            machine,
            compute_loss,
            update_count=update_count,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
        )


def fit_term_weights(
    terms: Tensor, targets: Tensor, *, log_prior: Tensor, class_weights: Tensor
) -> Tensor:
    """Fit a non-negative weight for each of the held-out logit `terms` (N, C, terms).

    The weights (terms,) maximise the likelihood of the class indices `targets` (N,), under a
    quadratic penalty on their distance from 1. `log_prior` (C,) is added to the weighted terms, and
    `class_weights` (C,) weight the likelihood.
    """
    terms = (terms - terms.mean(1, keepdim=True)).double()
    log_weights = torch.zeros(terms.shape[-1], dtype=torch.float64, requires_grad=True)
    optimizer = AdamW([log_weights], weight_decay=0)
    for step in range(TERM_WEIGHT_UPDATE_COUNT):
        weights = log_weights.exp()
        label_loss = nn.functional.cross_entropy(
            terms @ weights + log_prior, targets, class_weights.double(), reduction="sum"
        )
        (label_loss + TERM_WEIGHT_PENALTY * (weights - 1).square().sum()).backward()
        optimizer.step(0.2 * (1 - step / TERM_WEIGHT_UPDATE_COUNT))
    return log_weights.detach().exp().float()


@torch.no_grad()
def initialize_label_weights(layer: HiddenLayer) -> None:
    """Initialise U, b and s of `layer` for the hybrid objective, in place.

    Hidden units start sparse, each favours some classes, and all classes have the same logit for
    zero input. With Taylor's small initial U, the label gradient would hardly reach W.
    """
    layer.U.normal_()
    layer.b.fill_(-2)
    layer.s.copy_(-_compute_zero_input_logits(layer))


def _compute_zero_input_logits(layer: HiddenLayer) -> Tensor:
    """Return the logits (C,) for zero visible units and history, without the label bias."""
    return nn.functional.softplus(layer.b + layer.U).sum(1)


class _CenteredLabelBias(nn.Module):
    def __init__(self, layer: HiddenLayer) -> None:
        super().__init__()
        # A closure, because an attribute would register the layer as its own submodule.
        self.compute_offset = lambda: _compute_zero_input_logits(layer)

    def forward(self, centered_bias: Tensor) -> Tensor:
        return centered_bias - self.compute_offset()

    def right_inverse(self, bias: Tensor) -> Tensor:
        return bias + self.compute_offset()


@contextmanager
def _center_label_bias(layer: HiddenLayer) -> Iterator[None]:
    """Reparametrise s relative to each class's logit for zero input.

    The model is the same, but an update of U no longer shifts a class's logit in every frame at
    once, which allows a much higher learning rate.
    """
    parametrize.register_parametrization(layer, "s", _CenteredLabelBias(layer))
    yield
    parametrize.remove_parametrizations(layer, "s")
