from dataclasses import replace

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from polycue.evaluation.calibration import compute_calibration_error, tabulate_reliability
from tests.report.synthetic_results import make_class_predictions, make_study_results


def test_calibration_error_matches_worked_example():
    predictions = make_class_predictions(
        [*"aaaa", ""], "aabab", confidence=[0.95, 0.95, 0.95, 0.55, 1]
    )
    expected = 0.75 * (0.95 - 2 / 3) + 0.25 * 0.45
    assert compute_calibration_error(predictions) == pytest.approx(expected)
    assert compute_calibration_error(replace(predictions, confidence=1 - predictions.error)) == 0


def test_reliability_table_matches_scikit_learn():
    task = make_study_results(subject_count=3).tasks["phase"]
    scored = task.evaluations["auto"]["fused"].predictions.select_scored()
    expected = calibration_curve(1 - scored.error, scored.confidence, n_bins=10, strategy="uniform")
    table = tabulate_reliability(scored)
    actual = [[row[column] for row in table] for column in ("accuracy", "confidence")]
    np.testing.assert_allclose(actual, expected)
