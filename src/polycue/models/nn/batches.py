"""The batch type of the torch models. Shapes are B examples, T time steps and D channels."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """B examples whose streams share T steps. A missing stream is all zeros and all invalid."""

    values: dict[str, Tensor]
    """(B, T, D) for each stream. Invalid steps hold interpolated values."""
    valid: dict[str, Tensor]
    """(B, T) boolean mask for each stream."""
    log_duration: Tensor
    """(B,) log seconds for whole clips; 0 for crops of a recording."""
    targets: Tensor
    """(B,) for whole clips, (B, T) for crops; 0 when scoring."""


def compute_masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    """Average `values` (B, T, D) over the steps where `valid` (B, T) is true.

    Returns (B, D), with 0 for an example that has no valid step.
    """
    if values.shape[1] == 1:  # With one step, a batched matmul would dominate a DRBM's run time.
        return values[:, 0] * valid
    weights = valid.to(values.dtype)[:, None]
    return (weights @ values)[:, 0] / weights.sum(2).clamp(min=1)
