import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from polycue.models.heads import fit_head, score_head
from polycue.models.trees import MAX_LEAVES_PER_TREE, fit_forest, predict_forest

HEAD_KINDS = ["softmax", "svm", "random_forest"]


def make_blobs(row_count, seed, noise_std=1.0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=row_count)
    return (2 * np.eye(3, 4)[y] + noise_std * rng.normal(size=(row_count, 4))).astype("f4"), y


def test_softmax_head_matches_logistic_regression():
    x, y = make_blobs(300, 0)
    state = fit_head("softmax", x, y, 3)
    scaled = (x - state["mean"]) / state["scale"]
    expected = LogisticRegression(tol=1e-8).fit(scaled, y).predict_proba(scaled)
    np.testing.assert_allclose(np.exp(score_head(state, x)), expected, atol=0.01)


def test_svm_head_matches_exact_svm_on_concentric_classes():
    x = np.random.default_rng(0).normal(size=(3000, 2))
    y = (np.hypot(*x.T) > 1.2).astype(int)
    predicted = score_head(fit_head("svm", x[:2000], y[:2000], 2), x[2000:]).argmax(axis=1)
    assert (predicted == SVC().fit(x[:2000], y[:2000]).predict(x[2000:])).mean() > 0.98


def test_svm_head_confidence_matches_accuracy():
    scores = score_head(fit_head("svm", *make_blobs(1500, 0, 1.5), 3), make_blobs(3000, 1, 1.5)[0])
    accuracy = (scores.argmax(axis=1) == make_blobs(3000, 1, 1.5)[1]).mean()
    assert np.exp(scores.max(axis=1)).mean() == pytest.approx(accuracy, abs=0.04)


def test_forest_predictions_match_scikit_learn():
    (x, y), (x_test, _) = make_blobs(200, 0), make_blobs(50, 1)
    forest_options = {"max_leaf_nodes": MAX_LEAVES_PER_TREE, "random_state": 3}
    np.testing.assert_allclose(
        predict_forest(fit_forest(x, y, classify=True, tree_count=5, seed=3), x_test),
        RandomForestClassifier(5, **forest_options).fit(x, y).predict_proba(x_test),
        atol=1e-6,
    )
    np.testing.assert_allclose(
        predict_forest(fit_forest(x, y, classify=False, tree_count=5, seed=3), x_test)[:, 0],
        RandomForestRegressor(5, max_features=1 / 3, **forest_options).fit(x, y).predict(x_test),
        atol=1e-6,
    )


@pytest.mark.parametrize("kind", HEAD_KINDS)
@pytest.mark.parametrize("y", [[0, 3, 0, 3, 0, 3], [2] * 6, [1, 2], [3]])
def test_head_accepts_absent_classes_and_few_rows(kind, y):
    x = np.array(y, float)[:, None] * [1, 0]
    scores = score_head(fit_head(kind, x, np.array(y), 4, tree_count=25), x)
    assert scores.argmax(axis=1).tolist() == y
    np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("kind", HEAD_KINDS)
def test_class_weight_increases_predictions_of_class(kind):
    (x, y), (x_test, _) = make_blobs(300, 0, 2), make_blobs(300, 1, 2)
    predictions = [
        score_head(fit_head(kind, x, y, 3, class_weights=weights, tree_count=25), x_test).argmax(
            axis=1
        )
        for weights in (None, np.array([2.6, 0.2, 0.2]))
    ]
    assert (predictions[1] == 0).mean() > (predictions[0] == 0).mean() + 0.1
