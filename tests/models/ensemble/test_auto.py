import numpy as np
import pytest

from polycue.evaluation.calibration import compute_calibration_error
from polycue.evaluation.predictions import PredictionTable
from polycue.models.ensemble.auto import AutoEnsemble, HeldOutScores
from polycue.models.heads import log_softmax


def make_member_scores(row_count, seed):
    """Return labels, and the scores of an informative but overconfident member and a random one."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(row_count, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    return labels, {
        "informative": log_softmax(2.5 * logits),
        "random": log_softmax(rng.normal(size=logits.shape)),
    }


def measure_calibration_error(scores, labels):
    zeros, predicted = np.zeros(len(labels)), scores.argmax(1)
    confidence, error = np.exp(scores.max(1)), 1.0 * (labels != predicted)
    columns = labels.astype(str), predicted.astype(str), confidence, error
    return compute_calibration_error(PredictionTable(zeros.astype(str), zeros, zeros, *columns))


def test_validation_data_overrides_prior_weights_and_calibrates():
    labels, scores = make_member_scores(1000, seed=0)
    clip_scores = {member: list(values[:, None]) for member, values in scores.items()}
    ensemble = AutoEnsemble()
    validation = HeldOutScores(list(labels[:, None]), clip_scores)
    state = ensemble.fit("classify", validation, default_members=["random"])
    assert dict(zip(state["members"], state["shares"], strict=True))["informative"] > 0.7

    labels, scores = make_member_scores(4000, seed=1)
    assert measure_calibration_error(scores["informative"], labels) > 0.1
    assert measure_calibration_error(ensemble.combine_scores(state, scores), labels) < 0.04


def test_default_members_dominate_without_validation_data():
    scores = {"a": [], "b": [], "c": []}
    state = AutoEnsemble().fit("classify", HeldOutScores([], scores), default_members=["a", "b"])
    assert state["shares"] == pytest.approx([0.45, 0.45, 0.1], abs=0.01)


def test_regression_weights_favor_more_accurate_member():
    targets = np.random.default_rng(0).normal(size=(200, 1))
    scores = {"accurate": list(targets[:, None] + 0.1), "inverted": list(-targets[:, None])}
    state = AutoEnsemble().fit("regress", HeldOutScores(list(targets), scores))
    new_scores = {"accurate": np.array([[2.0]]), "inverted": np.array([[-2.0]])}
    assert AutoEnsemble().combine_scores(state, new_scores)[0, 0] == pytest.approx(2, abs=0.2)


def build_held_out_scores(row_count, seed):
    labels, scores = make_member_scores(row_count, seed)
    return HeldOutScores(list(labels[:, None]), {k: list(v[:, None]) for k, v in scores.items()})


def test_out_of_fold_scores_drop_a_losing_member_without_validation_data():
    validation = HeldOutScores([], {"informative": [], "random": [], "network": []})
    state = AutoEnsemble().fit("classify", validation, build_held_out_scores(5000, seed=0))
    assert state["members"].tolist() == ["informative", "network"]


def test_thin_evidence_moves_weights_less_than_ample_evidence():
    thin, ample = (
        AutoEnsemble().fit("classify", build_held_out_scores(row_count, seed=0))["shares"][0]
        for row_count in (6, 2000)
    )
    assert 0.4 < thin < 0.8 < ample


def test_network_outweighs_cross_validated_members_that_have_no_skill():
    out_of_fold = build_held_out_scores(400, seed=0)
    del out_of_fold.by_member["informative"]
    state = AutoEnsemble().fit("classify", build_held_out_scores(100, seed=1), out_of_fold)
    assert dict(zip(state["members"], state["shares"], strict=True))["informative"] > 0.7


@pytest.mark.parametrize("easiness", [0.5, 2])
def test_easy_or_hard_validation_subjects_do_not_set_the_temperature(easiness):
    rng = np.random.default_rng(0)

    def draw_scores(members, factor):
        logits = 1.5 * rng.normal(size=(1000, 3))
        labels = (factor * logits + rng.gumbel(size=logits.shape)).argmax(1)
        scores = list(log_softmax(logits)[:, None])
        return HeldOutScores(list(labels[:, None]), dict.fromkeys(members, scores))

    validation, out_of_fold = (
        draw_scores(["linear", "network"], easiness),
        draw_scores(["linear"], 1),
    )
    state = AutoEnsemble().fit("classify", validation, out_of_fold)
    assert state["sharpness"] == pytest.approx(1, abs=0.15)


def test_a_calibrated_member_without_skill_is_dropped():
    labels, scores = make_member_scores(100, seed=0)
    scores["random"] = log_softmax(0.05 * scores["random"])
    held_out = HeldOutScores(
        list(labels[:, None]), {k: list(v[:, None]) for k, v in scores.items()}
    )
    assert AutoEnsemble().fit("classify", held_out)["members"].tolist() == ["informative"]
