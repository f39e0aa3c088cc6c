"""Classification by one forecaster for each class."""

import numpy as np

from polycue.models.base import Dataset
from polycue.models.forecasting.experts import ExpertClassifier
from tests.models.forecasting.helpers import (
    make_sinusoid_clip,
)


def test_experts_classify_frequency_and_are_uniform_on_a_short_clip():
    frequencies, model = (0.1, 0.2, 0.3), ExpertClassifier()
    clips = [make_sinusoid_clip(seed, 80, frequencies[seed % 3]).only(["a"]) for seed in range(18)]
    targets = [np.array([seed % 3]) for seed in range(12)]
    data = Dataset(
        "classify", clips[:12], targets, ("slow", "medium", "fast", "absent"), ["s"] * 12
    )
    states = {"a": model.fit_stream(data, "a")}
    short_clip = make_sinusoid_clip(0, 2).only(["a"])
    scores = np.vstack(model.score_fused({}, states, [*clips[12:], short_clip]))
    assert scores[:-1].argmax(axis=1).tolist() == [0, 1, 2, 0, 1, 2]
    np.testing.assert_allclose(np.exp(scores[-1]), [1 / 3, 1 / 3, 1 / 3, 0], atol=1e-3)
