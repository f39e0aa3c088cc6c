"""Mozer's focused unit, c(t) = d·c(t-1) + σ(w·x(t)) + z, and its gradient by forward traces.

A sequence starts in the steady state that a constant first input would produce.
"""

from typing import Any

import torch
from torch import Tensor


def compute_leaky_sum(inputs: Tensor, decay: Tensor) -> Tensor:
    """Compute y(t) = `decay` · y(t-1) + `inputs`(t), (T, ..., C), from the steady state.

    `decay` (C,) is below 1.
    """
    sums = [inputs[0] / (1 - decay)]
    for step_input in inputs[1:]:
        sums.append(torch.addcmul(step_input, decay, sums[-1]))
    return torch.stack(sums)


class FocusedUnits(torch.autograd.Function):
    """Computes the context c (T, B, C) of C focused units.

    x (T, B, I) are the inputs, w (C, I) the weights, d (C,) the decays and z (C,) the zero points;
    s is σ(w·x). There is no backpropagation through time: each unit carries its derivatives
    (traces) forwards, and the gradient at time t is multiplied only by the traces at t.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, d: Tensor, z: Tensor) -> Tensor:
        s = torch.sigmoid(x @ w.T)
        c = compute_leaky_sum(s + z, d)
        ctx.save_for_backward(x, d, s, c)
        return c

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        (gradient,), (x, d, s, c) = output_gradients, ctx.saved_tensors
        # ∂c(t)/∂d = c(t-1) + d·∂c(t-1)/∂d
        decay_trace = compute_leaky_sum(torch.cat([c[:1], c[:-1]]), d)
        # ∂c(t)/∂z = 1 + d·∂c(t-1)/∂z, which stays at its steady state
        zero_trace = 1 / (1 - d)
        # ∂c(t)/∂w = s(1-s)·x + d·∂c(t-1)/∂w, of which only the current step is stored
        slopes, decay = (s * (1 - s))[..., None], d[:, None]
        weight_trace = slopes[0] * x[0, :, None] / (1 - decay)
        weight_gradient = torch.zeros_like(weight_trace)
        for slope_t, x_t, gradient_t in zip(
            slopes, x[:, :, None], gradient[..., None], strict=True
        ):
            weight_trace.mul_(decay).addcmul_(slope_t, x_t)
            weight_gradient.addcmul_(gradient_t, weight_trace)
        decay_gradient = (gradient * decay_trace).sum((0, 1))
        return None, weight_gradient.sum(0), decay_gradient, gradient.sum((0, 1)) * zero_trace
