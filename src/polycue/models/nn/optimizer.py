"""AdamW through torch's functional interface."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw

BETAS = (0.9, 0.99)
EPSILON = 1e-8


class AdamW:
    """Optimizer state for torch's fused AdamW kernel.

    Constructing `torch.optim.AdamW` imports `torch._dynamo`, which costs every process seconds of
    CPU time. The functional form runs the same kernel without that import.

    Parameters
    ----------
    parameters
        Tensors to optimize.
    weight_decay
        Decoupled weight decay. It applies only to tensors with two or more dimensions.
    """

    def __init__(self, parameters: Iterable[Tensor], *, weight_decay: float) -> None:
        self._first_moments = {parameter: torch.zeros_like(parameter) for parameter in parameters}
        self._second_moments = {p: torch.zeros_like(p) for p in self._first_moments}
        self._step_counts = {p: p.new_zeros((), dtype=torch.float32) for p in self._first_moments}
        self._decay_groups = [
            ([p for p in self._first_moments if p.ndim > 1], weight_decay),
            ([p for p in self._first_moments if p.ndim <= 1], 0.0),
        ]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Apply the gradients, then clear them. Parameters without a gradient are skipped."""
        for group, weight_decay in self._decay_groups:
            gradients = {p: p.grad for p in group if p.grad is not None}
            adamw(
                params=list(gradients),
                grads=list(gradients.values()),
                exp_avgs=[self._first_moments[p] for p in gradients],
                exp_avg_sqs=[self._second_moments[p] for p in gradients],
                max_exp_avg_sqs=[],
                state_steps=[self._step_counts[p] for p in gradients],
                fused=True,
                amsgrad=False,
                beta1=BETAS[0],
                beta2=BETAS[1],
                lr=learning_rate,
                weight_decay=weight_decay,
                eps=EPSILON,
                maximize=False,
            )
            for parameter in gradients:
                parameter.grad = None
