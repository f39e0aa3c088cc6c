"""One layer of hidden units: its parameters, conditional distributions and energy terms.

Parameters have the paper's symbols as names, and are stored under them. With V visible units,
H hidden units, C classes and P conditioning inputs (history and context):

    W (V, H)  visible to hidden      b (H,)  hidden bias
    B (P, H)  past to hidden         a (V,)  visible bias
    A (P, V)  past to visible        s (C,)  label bias
    U (C, H)  label to hidden

P is 0 in an RBM or DRBM, and C is 0 in an RBM or CRBM, so one class covers all four models.
Throughout the package, `labels` are one-hot vectors (..., C), the paper's y.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from polycue.models.boltzmann.softplus import compute_softplus_sum

ALL_FRAMES = slice(None)


class FrameWindow(NamedTuple):
    """Frames, each with the inputs that it is conditioned on."""

    current: Tensor
    """(..., V): the paper's v."""
    past: Tensor
    """(..., P): the preceding frames, latest first, followed by the context."""


class LayerConfig(NamedTuple):
    """The sizes of a layer. A stored state holds the fields in this order."""

    visible_count: int
    hidden_count: int
    history_length: int = 0
    """Past frames that each frame is conditioned on."""
    context_size: int = 0
    """Further inputs that act like history: they are conditioned on and never generated."""
    binary: bool = False
    """Whether the visible units are binary, or else Gaussian with variance 1."""
    spacing: int = 1
    """Frames from one history frame to the next."""


class HiddenLayer(nn.Module):
    """Hidden units over inputs that the layer does not model. The fusion layer is one.

    In the fusion layer, B is the paper's C and b is the paper's e.
    """

    def __init__(self, config: LayerConfig, class_count: int) -> None:
        super().__init__()
        self.config = config
        past_size = config.history_length * config.visible_count + config.context_size
        self.W = _initialize_weights(config.visible_count, config.hidden_count)
        self.B = _initialize_weights(past_size, config.hidden_count)
        self.U = _initialize_weights(class_count, config.hidden_count)
        self.b = nn.Parameter(torch.zeros(config.hidden_count))
        self.s = nn.Parameter(torch.zeros(class_count))

    def build_window(
        self, values: Tensor, context: Tensor | None = None, frames: slice = ALL_FRAMES
    ) -> FrameWindow:
        """Pair the selected `frames` of `values` (..., T, V) with their history and `context`.

        The first frame is repeated for the time before it, so history never comes from another
        sequence. `context` is (..., T, context_size).
        """
        lags = torch.arange(1, self.config.history_length + 1) * self.config.spacing
        current = values[..., frames, :]
        indices = (torch.arange(values.shape[-2])[frames, None] - lags).clamp_min(0)
        past = values.index_select(-2, indices.to(values.device).flatten())
        past = past.reshape(*current.shape[:-1], len(lags) * values.shape[-1])
        if context is not None and self.config.context_size:
            past = torch.cat([past, context[..., frames, :]], -1)
        return FrameWindow(current, past)

    def compute_hidden_bias(self, past: Tensor) -> Tensor:
        """Compute the dynamic hidden bias (..., H): d of equation 7, or f of equation 11."""
        return self.b + past @ self.B

    def compute_hidden_input(self, window: FrameWindow) -> Tensor:
        """Compute d + vW, (..., H): the hidden units' input from everything but the label."""
        static_input = nn.functional.linear(window.current, self.W.T, self.b)
        return static_input + window.past @ self.B if len(self.B) else static_input

    def compute_hidden_mean(self, window: FrameWindow, labels: Tensor) -> Tensor:
        """Compute p(h = 1 | y, v, history), (..., H): equations 2, 6, 14, 17 and 21."""
        return torch.sigmoid(self.compute_hidden_input(window) + labels @ self.U)

    def compute_label_logits(self, hidden: Tensor) -> Tensor:
        """Compute the logits (..., C) of p(y | h) for `hidden` (..., H): equations 14, 17, 21."""
        return self.s + hidden @ self.U.T

    def compute_exact_logits(self, hidden_input: Tensor) -> Tensor:
        """Compute the logits (..., C) of p(y | v, history), with the hidden units summed out.

        `hidden_input` (..., H) is the result of `compute_hidden_input`.
        """
        return self.s + compute_softplus_sum(hidden_input, self.U)

    def compute_hidden_energy(self, window: FrameWindow, hidden: Tensor, labels: Tensor) -> Tensor:
        """Compute -h·(d + vW + yU) for each frame: the energy terms that contain `hidden`."""
        return -(hidden * (self.compute_hidden_input(window) + labels @ self.U)).sum(-1)


class StreamLayer(HiddenLayer):
    """Hidden units over one stream, together with a model of its visible units."""

    def __init__(self, config: LayerConfig, class_count: int) -> None:
        super().__init__(config, class_count)
        self.A = _initialize_weights(len(self.B), config.visible_count)
        self.a = nn.Parameter(torch.zeros(config.visible_count))

    def compute_visible_bias(self, past: Tensor) -> Tensor:
        """Compute the dynamic visible bias (..., V): c of equation 7."""
        return self.a + past @ self.A

    def compute_visible_mean(self, hidden: Tensor, visible_bias: Tensor) -> Tensor:
        """Compute the mean (..., V) of p(v | h, history): equations 2, 6 and 21.

        `hidden` (..., H) is h, and `visible_bias` (..., V) is c.
        """
        visible_input = visible_bias + hidden @ self.W.T
        return torch.sigmoid(visible_input) if self.config.binary else visible_input

    def compute_visible_energy(self, window: FrameWindow) -> Tensor:
        """Compute the first term of equations 3, 4 and 8 for each frame.

        v is the visible units and c their dynamic bias. The quadratic term is positive; the paper
        prints it with the wrong sign.
        """
        v, c = window.current, self.compute_visible_bias(window.past)
        return (-c * v if self.config.binary else (v - c) ** 2 / 2).sum(-1)

    def compute_free_energy(self, window: FrameWindow, labels: Tensor) -> Tensor:
        """Compute -log Σ_h exp(-E(y, v, h | history)) for each frame."""
        total_input = self.compute_hidden_input(window) + labels @ self.U
        hidden_term = nn.functional.softplus(total_input).sum(-1)
        return self.compute_visible_energy(window) - labels @ self.s - hidden_term


def sample_bernoulli(mean: Tensor) -> Tensor:
    """Sample binary units that are 1 with probability `mean`, in its shape and dtype."""
    return (torch.rand_like(mean) < mean).to(mean.dtype)


def sample_categorical(logits: Tensor) -> Tensor:
    """Sample one-hot labels (..., C) from `logits` (..., C). C may be 0."""
    if not logits.shape[-1]:
        return logits
    gumbel_noise = -(-torch.rand_like(logits).log()).log()
    class_indices = (logits + gumbel_noise).argmax(-1)
    return nn.functional.one_hot(class_indices, logits.shape[-1]).to(logits.dtype)


def _initialize_weights(row_count: int, column_count: int) -> nn.Parameter:
    return nn.Parameter(0.01 * torch.randn(row_count, column_count))
