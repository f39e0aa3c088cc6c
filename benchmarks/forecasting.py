"""CPU time of the linear forecaster and of the focused network's gradient, on synthetic motion."""

import time
from collections.abc import Callable

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge

from benchmarks.measurement import Measurement
from polycue.models.base import Clip, Dataset
from polycue.models.forecasting.baselines import LinearAr
from polycue.models.forecasting.focused_units import FocusedUnits, compute_leaky_sum
from polycue.track import Track, build_block_names

HORIZONS = (1, 10, 30)


def time_function(function: Callable[[], object]) -> float:
    """Return the CPU milliseconds of the fastest of five calls."""
    milliseconds = []
    for _ in range(5):
        start = time.process_time()
        function()
        milliseconds.append(1000 * (time.process_time() - start))
    return min(milliseconds)


def benchmark_linear_fit() -> Measurement:
    values = np.random.default_rng(0).normal(size=(12_000, 21)).cumsum(axis=0)
    times, valid = np.arange(len(values)) / 90, np.ones(len(values), bool)
    track = Track(times, values.astype(np.float32), valid, build_block_names("signal", 21))
    dataset = Dataset("forecast", [Clip({"a": track}, 134, 45)], [np.empty(0)], horizons=HORIZONS)

    def fit_ridge() -> None:
        windows = sliding_window_view(values, 10, axis=0).reshape(-1, 210)
        for horizon in HORIZONS:
            Ridge().fit(windows[:-horizon], values[9 + horizon :])

    return Measurement.from_costs(
        "fit linear_ar, `level: false`: 12,000 samples of 21 features, 3 horizons",
        time_function(lambda: LinearAr(level=False).fit_stream(dataset, "a")),
        "scikit-learn's Ridge on ready windows, with no gaps or timing",
        time_function(fit_ridge),
        "ms",
    )


def benchmark_focused_gradient() -> Measurement:
    torch.manual_seed(0)
    inputs = torch.randn(64, 8, 23)
    weights = torch.randn(48, 23, requires_grad=True)
    decays = torch.rand(48, requires_grad=True)
    zero_points = torch.zeros(48, requires_grad=True)

    def differentiate_with_traces() -> None:
        FocusedUnits.apply(inputs, weights, decays, zero_points).square().sum().backward()

    def backpropagate_through_time() -> None:
        activations = torch.sigmoid(inputs @ weights.T) + zero_points
        compute_leaky_sum(activations, decays).square().sum().backward()

    return Measurement.from_costs(
        "gradient of 48 focused units over 8 stretches of 64 samples",
        time_function(differentiate_with_traces),
        "torch's backpropagation through time",
        time_function(backpropagate_through_time),
        "ms",
    )


def run_benchmarks() -> list[Measurement]:
    return [benchmark_linear_fit(), benchmark_focused_gradient()]
