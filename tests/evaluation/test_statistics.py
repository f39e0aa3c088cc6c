import numpy as np
import pytest
from scipy import stats

from polycue.evaluation.metric_sums import MetricSums, compute_metric_sums
from polycue.evaluation.statistics import compute_confidence_intervals, compute_paired_differences
from tests.report.synthetic_results import make_class_predictions


def make_group_sums(values):
    """Make one group per value, with equal weights, so that `mae` is the mean of `values`."""
    ones = np.ones((len(values), 1))
    return MetricSums(np.arange(len(values)), {"count": ones, "mae": np.c_[values, ones]})


def compute_interval_of_mean(values):
    return compute_confidence_intervals(make_group_sums(values))["mae"]


def compute_difference_of_means(first, second):
    return compute_paired_differences(make_group_sums(first), make_group_sums(second))["mae"]


@pytest.mark.parametrize("group_count", [5, 10, 30])
def test_intervals_cover_true_accuracy(group_count):
    rng = np.random.default_rng(group_count)
    study_accuracies = rng.binomial(24, rng.beta(7, 3, (400, group_count))) / 24
    low, high = np.array([compute_interval_of_mean(values) for values in study_accuracies]).T
    assert 0.9 <= np.mean((low <= 0.7) & (high >= 0.7)) <= 0.985


def test_interval_of_mean_approximates_t_interval():
    values = np.random.default_rng(0).normal(size=12)
    expected = stats.t.interval(0.95, 11, values.mean(), values.std(ddof=1) / 12**0.5)
    assert compute_interval_of_mean(values) == pytest.approx(expected, abs=0.05)


def test_repeating_frames_does_not_narrow_interval():
    original = make_class_predictions("aa" * 6, "aaabbbaaabaa", recording="112233445566")
    repeated = original.select_rows(np.repeat(np.arange(12), 500))
    expected, actual = (
        compute_confidence_intervals(compute_metric_sums(predictions, "classify"))["accuracy"]
        for predictions in (original, repeated)
    )
    assert actual == pytest.approx(expected)
    assert expected[1] - expected[0] > 0.5


def test_four_groups_give_no_interval():
    values = [0.1, 0.5, 0.7, 0.2]
    assert compute_confidence_intervals(make_group_sums(values)) == {}
    difference = compute_difference_of_means(values, [0.2, 0.5, 0.9, 0.1])
    assert difference.interval is None
    assert difference.group_differences == pytest.approx((0.1, 0, 0.2, -0.1))


@pytest.mark.parametrize(("group_count", "tolerance"), [(4, 1e-12), (9, 1e-12), (14, 0.02)])
def test_p_value_matches_scipy_exact_paired_test(group_count, tolerance):
    first, second = np.random.default_rng(1).random((2, group_count))
    expected = stats.permutation_test(
        (first, second),
        lambda a, b, axis: b.mean(axis) - a.mean(axis),
        permutation_type="samples",
        n_resamples=np.inf,
    )
    actual = compute_difference_of_means(first, second)
    assert actual.p_value == pytest.approx(expected.pvalue, abs=tolerance)


def test_paired_test_detects_small_constant_gain_despite_group_variance():
    values = np.linspace(0, 1, 10)
    difference = compute_difference_of_means(values, values + 0.01)
    assert difference.interval == pytest.approx((0.01, 0.01))
    assert difference.p_value == 2 / 2**10
    assert compute_difference_of_means(values, values).p_value == 1


def test_differences_include_class_that_only_one_model_predicts():
    first, second = (
        compute_metric_sums(
            make_class_predictions("bc" * 5, predicted * 5, recording="1122334455"), "classify"
        )
        for predicted in ("bc", "ac")
    )
    differences = compute_paired_differences(first, second)
    assert differences["accuracy"].interval == pytest.approx((-0.5, -0.5))
    assert differences["macro_f1"].interval == pytest.approx((-2 / 3, -2 / 3))
