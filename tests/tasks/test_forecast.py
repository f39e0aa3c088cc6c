import io
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polycue.models.base import Clip
from polycue.report.forecast_figures import plot_forecast_figures
from polycue.tasks.base import Example, FoldScores
from polycue.tasks.forecast import ForecastTask
from polycue.tasks.forecast_ensemble import combine_forecasts, fit_horizon_weights
from polycue.track import Track

TASK = ForecastTask(horizons=[10, 1])
EXAMPLE = Example("take $1", "p1", 5.0, 9.0)
NAMES = (*(f"position/{axis}" for axis in "xyz"), *(f"quaternion/q{axis}" for axis in "xyzw"))


def make_poses(steps):
    """Each step translates by five units and rotates by two degrees."""
    rotations = Rotation.from_euler("z", 2 * steps[:, None], degrees=True)
    return np.c_[steps[:, None] * [3, 4, 0], rotations.as_quat()].astype(np.float32)


def make_fold(leads=(0, 0), *, length=40, invalid_steps=(), state=None):
    """At each of the two horizons, forecast the pose that is `leads[horizon]` steps ahead."""
    steps = np.arange(length)
    hand = Track(steps / 10, make_poses(steps), ~np.isin(steps, invalid_steps), NAMES)
    clip = Clip({"hand": hand}, 4.0, 10.0)
    decoder = TASK.fit_decoder(TASK.build_dataset([EXAMPLE], [clip]))
    scores = np.stack([make_poses(steps + lead) for lead in leads], axis=1)
    return FoldScores(decoder, [EXAMPLE], [clip], [scores], state or {})


def test_persistence_errors_equal_known_motion():
    values = make_poses(np.arange(40))
    errors = np.abs([values[horizon : 30 + horizon] - values[:30] for horizon in (1, 10)])
    scale = np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
    expected = {
        "position_error_1": 5,
        "position_error_10": 50,
        "position_error": 27.5,
        "rotation_error_1": 2,
        "rotation_error_10": 20,
        "disparity_10": errors[1].sum(axis=1).mean(),
        "mae": (errors / scale).mean(),
        "position_mae": (errors / scale)[..., :3].mean(),
        "skill": 0,
    }

    result = TASK.evaluate_folds([make_fold()])

    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert TASK.compute_metrics(result.predictions)["mae"] == pytest.approx(result.metrics["mae"])
    json.dumps([result.metrics, result.tables], allow_nan=False)


def test_perfect_forecast_has_skill_one():
    result = TASK.evaluate_folds([make_fold((1, 10))])
    assert result.metrics["skill"] == pytest.approx(1, abs=1e-5)
    first_row = result.tables["excerpt"][0]
    assert (first_row["time"], first_row["forecast"]) == pytest.approx((6, first_row["truth"]))


def test_sample_is_scored_only_if_valid_at_every_horizon():
    table = TASK.evaluate_folds([make_fold(invalid_steps=[15])]).predictions
    assert np.flatnonzero(np.isnan(table.error)).tolist() == [5, 14, 15, *range(30, 40)]
    assert (table.start[0], table.truth[0], table.predicted[0]) == (5, "30", "0")
    assert table.truth[-1] == ""


def test_forecast_table_holds_unit_quaternions():
    fold = make_fold()
    scores = np.random.default_rng(0).normal(size=fold.scores[0].shape)
    scores[0] = 0

    table = TASK.tabulate_forecasts(fold.decoder, EXAMPLE, fold.clips[0], scores)

    np.testing.assert_allclose(sum(table[f"hand/{name}"] ** 2 for name in NAMES[3:]), 1, atol=1e-6)
    np.testing.assert_allclose(table["hand/position/x"], scores[..., 0].ravel(), atol=1e-6)
    assert (table["time"][:3].tolist(), table["horizon"][:3].tolist()) == ([5, 5, 5.1], [1, 10, 1])


def test_clip_without_streams_adds_no_rows():
    empty_fold = FoldScores({}, [EXAMPLE], [Clip({}, 4.0, 10.0)], [None], {})
    assert len(TASK.evaluate_folds([empty_fold, make_fold()]).predictions) == 40
    assert TASK.evaluate_folds([empty_fold]).metrics == {}


def test_clip_shorter_than_horizon_is_not_scored():
    assert TASK.evaluate_folds([make_fold(length=10)]).metrics == {}


def test_stream_without_training_data_is_ignored():
    fold = make_fold()
    clip = Clip({"new": fold.clips[0].streams["hand"], **fold.clips[0].streams}, 4.0, 10.0)
    expected = TASK.evaluate_folds([fold]).metrics
    assert TASK.evaluate_folds([replace(fold, clips=[clip])]).metrics == expected


def test_ensemble_fits_separate_weights_for_each_horizon():
    folds = {"early": make_fold((0, 10)), "late": make_fold((2, 30)), "worst": make_fold((9, 50))}

    state = fit_horizon_weights(TASK, {name: [fold] for name, fold in folds.items()})
    combined = combine_forecasts(state, {name: fold.scores[0] for name, fold in folds.items()})

    np.testing.assert_allclose(state["weights"], [[0.5, 1], [0.5, 0], [0, 0]])
    np.testing.assert_allclose(combined[..., :3], make_fold((1, 10)).scores[0][..., :3], atol=1e-4)


def test_ensemble_without_validation_uses_default_member_or_median():
    state = fit_horizon_weights(TASK, {"residual": [], "single": [make_fold(length=5)]})
    scores = {name: np.full((2, 2, 1), value) for name, value in [("a", 1), ("b", 2), ("c", 90)]}
    assert (combine_forecasts(state, scores) == 2).all()
    assert (combine_forecasts(state, scores | {"residual": scores["c"]}) == 90).all()


def test_figures_plot_tables_of_each_model():
    state = {"curve": np.array([[3.0, 4], [2, 3], [1, 5]])}

    figures = plot_forecast_figures(
        {
            "focused": TASK.evaluate_folds([make_fold(state=state)]),
            "auto": TASK.evaluate_folds([make_fold((1, 9))]),
        }
    )

    assert figures["error_against_epochs"].axes[1].lines[0].get_ydata().tolist() == [4, 3, 5]
    assert figures["error_against_horizon"].axes[1].lines[1].get_ydata() == pytest.approx([5, 50])
    lines = figures["forecast_against_truth"].axes[0].lines
    assert [line.get_label() for line in lines] == ["truth", "auto", "focused"]
    figures["forecast_against_truth"].savefig(io.BytesIO(), format="svg")
