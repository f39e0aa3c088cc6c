"""The compiled softplus sum, against torch in double precision."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from polycue.models.boltzmann.softplus import compute_softplus_sum, compute_softplus_sum_in_torch


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    frame_count=st.integers(1, 140),
    hidden_count=st.integers(1, 300),
    input_scale=st.sampled_from([0.1, 3, 15, 40, 1e4]),
    weight_scale=st.sampled_from([0.1, 3, 12, 100]),
    input_offset=st.sampled_from([-200, 0, 25]),
)
def test_softplus_sum_and_gradients_match_torch(
    frame_count, hidden_count, input_scale, weight_scale, input_offset
):
    torch.manual_seed(0)
    inputs = torch.randn(frame_count, hidden_count) * input_scale + input_offset
    label_weights = torch.randn(4, hidden_count) * weight_scale
    output_gradients = torch.randn(frame_count, 4)

    def compute_sums_and_gradients(function, dtype):
        arguments = [x.to(dtype).clone().requires_grad_() for x in (inputs, label_weights)]
        sums = function(*arguments)
        gradients = torch.autograd.grad(sums, arguments, output_gradients.to(dtype))
        return [result.double() for result in (sums, *gradients)]

    actual = compute_sums_and_gradients(compute_softplus_sum, torch.float32)
    expected = compute_sums_and_gradients(compute_softplus_sum_in_torch, torch.float64)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=2e-3)
