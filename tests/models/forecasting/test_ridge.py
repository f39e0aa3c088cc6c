"""Ridge regression with missing targets, against scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from polycue.models.forecasting.ridge import fit_ridge


@pytest.mark.parametrize("missing_fraction", [0.3, 0.7])
def test_ridge_matches_scikit_learn_on_valid_rows(missing_fraction):
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(60, 4)), rng.normal(size=(60, 2, 3))
    inputs /= np.sqrt((inputs**2).mean(axis=0))
    valid = rng.random(targets.shape) > missing_fraction
    fit = fit_ridge(inputs, targets, valid, penalty=0.1, fold_count=2)

    reference, valid_rows = Ridge(alpha=6, fit_intercept=False), valid[:, 1, 2]
    reference.fit(inputs[valid_rows], targets[valid_rows, 1, 2])
    np.testing.assert_allclose(fit.weights[:, 1, 2], reference.coef_, atol=1e-6)

    second_fold_rows = valid_rows & (np.arange(60) >= 30)
    reference.fit(inputs[second_fold_rows], targets[second_fold_rows, 1, 2])
    expected = reference.predict(inputs[:30])
    np.testing.assert_allclose(fit.predictions[:30, 1, 2], expected, atol=1e-6)
