"""A fast sum of softplus over hidden units, the main cost of a label's free energy.

softplus(p + u) = log(1 + e^p e^u), so the sum is one logarithm of a product. The kernel keeps that
product as a mantissa and a binary exponent, which it separates before the mantissa can overflow.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from polycue.arrays import Array

MAX_KERNEL_INPUT = 60.0
"""The kernel is used only if no input, label weight or sum of the two exceeds this."""
LINEAR_THRESHOLD = 18.0
"""Above this, softplus(x) equals x in float32, so inputs are capped and the excess is added."""
MIN_KERNEL_INPUT = -80.0
"""Lower bound on the kernel's inputs. It changes no term by more than e^(-80 + 60)."""
BLOCK_SIZE = 128
"""Frames whose products are computed together, in vector instructions."""


def compute_softplus_sum(inputs: Tensor, label_weights: Tensor) -> Tensor:
    """Compute Σ_j softplus(inputs[..., j] + label_weights[c, j]) for each class c.

    `inputs` is (..., H), `label_weights` is (C, H), and the differentiable result is (..., C).
    The compiled kernel handles float32 on the CPU; torch handles everything else.
    """
    if not (inputs.is_cpu and inputs.dtype == torch.float32 and inputs.numel()):
        return compute_softplus_sum_in_torch(inputs, label_weights)
    min_weight, max_weight = (float(x) for x in label_weights.detach().aminmax())
    max_input, input_cap = float(inputs.detach().max()), LINEAR_THRESHOLD - min_weight
    max_sum = max(min(max_input, input_cap), 0) + max(max_weight, 0)
    if not max_sum <= MAX_KERNEL_INPUT:
        return compute_softplus_sum_in_torch(inputs, label_weights)
    rows = inputs.reshape(-1, inputs.shape[-1])
    # Each factor is below e^(max_sum + 0.7), and a float32 holds up to e^88.
    run_length = int(86 / (max_sum + 0.7))
    if max_input > input_cap:
        excess = (rows - input_cap).relu().sum(-1, keepdim=True)
        sums = _SoftplusSum.apply(rows.clamp(max=input_cap), label_weights, run_length) + excess
    else:
        sums = _SoftplusSum.apply(rows, label_weights, run_length)
    return sums.reshape(*inputs.shape[:-1], len(label_weights))


def compute_softplus_sum_in_torch(inputs: Tensor, label_weights: Tensor) -> Tensor:
    """Compute the same sum as `compute_softplus_sum`, for any device, dtype and input range."""
    return torch.nn.functional.softplus(inputs[..., None, :] + label_weights).sum(-1)


class _SoftplusSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, label_weights: Tensor, run_length: int) -> Tensor:
        ctx.exp_inputs, ctx.exp_weights = (
            x.clamp_min(MIN_KERNEL_INPUT).exp_().contiguous().numpy()
            for x in (inputs, label_weights)
        )
        mantissas, exponents = _compute_products(ctx.exp_inputs, ctx.exp_weights, run_length)
        return (
            torch.from_numpy(mantissas).log_().add_(torch.from_numpy(exponents), alpha=np.log(2)).T
        )

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        input_gradients, weight_gradients = _compute_gradients(
            ctx.exp_inputs, ctx.exp_weights, output_gradients[0].contiguous().numpy()
        )
        return torch.from_numpy(input_gradients), torch.from_numpy(weight_gradients), None


@numba.njit(cache=True, fastmath={"contract"}, error_model="numpy")
def _compute_products(
    exp_inputs: Array, exp_weights: Array, run_length: int
) -> tuple[Array, Array]:
    """Compute Π_j (1 + exp_inputs[n, j] exp_weights[c, j]) as mantissas and exponents (C, N).

    The binary exponent is separated from the mantissa after every `run_length` factors.
    """
    frame_count, hidden_count = exp_inputs.shape
    one = np.float32(1)
    mantissas = np.ones((len(exp_weights), frame_count), np.float32)
    exponents = np.zeros((len(exp_weights), frame_count), np.int32)
    block = np.zeros((hidden_count, BLOCK_SIZE), np.float32)
    product = np.empty(BLOCK_SIZE, np.float32)
    bits = product.view(np.int32)
    exponent = np.empty(BLOCK_SIZE, np.int32)
    for block_start in range(0, frame_count, BLOCK_SIZE):
        block_length = min(BLOCK_SIZE, frame_count - block_start)
        for j in range(hidden_count):
            for n in range(block_length):
                block[j, n] = exp_inputs[block_start + n, j]
        for label in range(len(exp_weights)):
            product[:] = one
            exponent[:] = 0
            for start in range(0, hidden_count, run_length):
                end = min(start + run_length, hidden_count)
                # Unrolling by four saves loads and stores of the product.
                unrolled_end = start + (end - start) // 4 * 4
                for j in range(start, unrolled_end, 4):
                    w0, w1 = exp_weights[label, j], exp_weights[label, j + 1]
                    w2, w3 = exp_weights[label, j + 2], exp_weights[label, j + 3]
                    for n in range(BLOCK_SIZE):
                        first_pair = (one + block[j, n] * w0) * (one + block[j + 1, n] * w1)
                        second_pair = (one + block[j + 2, n] * w2) * (one + block[j + 3, n] * w3)
                        product[n] *= first_pair * second_pair
                for j in range(unrolled_end, end):
                    weight, row = exp_weights[label, j], block[j]
                    for n in range(len(product)):
                        product[n] *= one + row[n] * weight
                for n in range(len(bits)):
                    exponent[n] += (bits[n] >> 23) - 127
                    bits[n] = (bits[n] & 0x007FFFFF) | 0x3F800000
            for n in range(block_length):
                mantissas[label, block_start + n] = product[n]
                exponents[label, block_start + n] = exponent[n]
    return mantissas, exponents


@numba.njit(cache=True, fastmath={"contract"}, error_model="numpy")
def _compute_gradients(
    exp_inputs: Array, exp_weights: Array, output_gradients: Array
) -> tuple[Array, Array]:
    """Sum output_gradients[n, c] σ(p[n, j] + u[c, j]) over c, and over n, given e^p and e^u.

    Returns the gradients of the inputs p (N, H) and of the label weights u (C, H).
    """
    one = np.float32(1)
    input_gradients, weight_gradients = np.zeros_like(exp_inputs), np.zeros_like(exp_weights)
    for n in range(len(exp_inputs)):
        row, row_gradients = exp_inputs[n], input_gradients[n]
        for label in range(len(exp_weights)):
            output_gradient = output_gradients[n, label]
            # Skip padding, and gradients so small that they are slow to add and have no effect.
            if abs(output_gradient) < 1e-20:
                continue
            weights, class_gradients = exp_weights[label], weight_gradients[label]
            for j in range(len(row)):
                gradient = output_gradient - output_gradient / (one + row[j] * weights[j])
                row_gradients[j] += gradient
                class_gradients[j] += gradient
    return input_gradients, weight_gradients
