"""The memory layers and the training of the paper's networks."""

import numpy as np
import pytest
import torch

from polycue.models.forecasting.focused_units import FocusedUnits
from polycue.models.forecasting.history import build_history, fit_units
from polycue.models.forecasting.network_models import BufferedForecaster
from polycue.models.forecasting.networks import ContextLayer
from tests.models.forecasting.helpers import (
    make_clip,
    make_dataset,
    make_sinusoid_clip,
    make_track,
)


@pytest.mark.parametrize("length", [1, 2, 40])
def test_focused_unit_gradients_match_autograd(length):
    """The symbols are those of c(t) = d·c(t-1) + σ(w·x(t)) + z."""
    rng = np.random.default_rng(length)
    x, loss_weights = (torch.tensor(rng.normal(size=(length, 3, width))) for width in (4, 5))
    arrays = rng.normal(size=(5, 4)), rng.uniform(0.05, 0.99, 5), rng.normal(size=5)
    w, d, z = parameters = [torch.tensor(array, requires_grad=True) for array in arrays]
    c, unrolled = (torch.sigmoid(x[0] @ w.T) + z) / (1 - d), []
    for x_t in x:
        c = d * c + torch.sigmoid(x_t @ w.T) + z
        unrolled.append(c)
    actual, expected = (
        (context, *torch.autograd.grad((torch.sin(context) * loss_weights).sum(), parameters))
        for context in (FocusedUnits.apply(x, w, d, z), torch.stack(unrolled))
    )
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-9)


def test_context_layer_matches_the_untruncated_recurrence():
    clips = [make_sinusoid_clip(0, 60).only(["a"])]
    history = build_history(clips, fit_units(clips, {"a": 2}))
    layer = ContextLayer(feature_count=2, unit_count=6, relative=False)
    rows, expected = np.arange(60), torch.zeros(6)
    for input_vector in layer.build_input_vectors(history, rows, [0])[:, 0]:
        expected = torch.sigmoid(layer.weights(input_vector) + expected)
    torch.testing.assert_close((layer(history, rows)[-1] + 2) / 4, expected)


def test_fit_returns_the_epoch_with_the_lowest_validation_error():
    random_walk = np.random.default_rng(0).normal(size=(200, 8)).cumsum(axis=0)
    clip, model = make_clip(a=make_track(random_walk)), BufferedForecaster(epochs=60, rate=0.05)
    state = model.fit_stream(make_dataset([clip]), "a")
    training_errors, validation_errors = state["curve"].T
    assert training_errors[-1] < 0.8 * training_errors[0]
    assert validation_errors[-1] > 1.2 * validation_errors.min()
    values = clip.streams["a"].values
    error = np.abs(model.score_stream(state, [clip], "a")[0][170:-5, 1] - values[175:]).mean()
    persistence_error = np.abs(values[170:-5] - values[175:]).mean()
    assert error < 1.1 * persistence_error
