from typing import get_args

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.base import clone
from sklearn.cross_decomposition import PLSSVD
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from benchmarks.multiview import compute_mfeat_accuracies
from polycue.arrays import select_key_prefix
from polycue.errors import InputError
from polycue.models.base import Clip, Dataset
from polycue.models.multiview import subspaces
from polycue.models.multiview.estimator import MvLE
from polycue.models.multiview.fitting import fit_elm
from polycue.models.multiview.model import MvleModel
from polycue.models.multiview.network import apply_elm, compute_elm_activations
from polycue.models.multiview.settings import Method
from polycue.track import Track, build_block_names

METHODS = get_args(Method)
SMALL_NETWORK = {"hidden": 100, "classifier_hidden": 60}


def make_views(seed, *, sample_count=120, widths=(5, 9, 4), noise=0.6):
    """Build views of the same three classes, with different class centres in each view."""
    labels = np.arange(sample_count) % 3
    centres = [np.random.default_rng(width).normal(size=(3, width)) for width in widths]
    rng = np.random.default_rng(seed)
    return [rng.normal(centre[labels], noise) for centre in centres], np.array(["a", "b", "c"])[
        labels
    ]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_classifies_from_one_or_all_views(method):
    model = clone(MvLE(2, method=method, **SMALL_NETWORK)).fit(*make_views(0))
    views, labels = make_views(1)
    assert model.score(views, labels) > 0.95
    assert model.score([None, views[1], None], labels) > 0.9
    np.testing.assert_allclose(model.predict_proba(views).sum(axis=1), 1)
    widths = [5, 9, 4] if method == "raw" else [2, 2, 2]
    assert [coordinates.shape for coordinates in model.transform(views)] == [
        (120, w) for w in widths
    ]


def test_new_samples_are_embedded_near_their_class_centre():
    training_views, training_labels = make_views(0, noise=0.3)
    model = MvLE(2, **SMALL_NETWORK).fit(training_views, training_labels)
    views, labels = make_views(1, noise=0.3)
    centres = np.array(
        [model.embedding_[0][training_labels == name].mean(axis=0) for name in "abc"]
    )
    for coordinates in model.transform(views):
        nearest = np.linalg.norm(coordinates[:, None] - centres, axis=2).argmin(axis=1)
        assert np.mean(model.classes_[nearest] == labels) > 0.95


def test_unpaired_views_fit_unless_method_requires_pairs():
    (first, _, _), first_labels = make_views(0, sample_count=50)
    (_, second, _), second_labels = make_views(1, sample_count=91)
    data = [first, second[::-1]], [first_labels, second_labels[::-1]]
    views, labels = make_views(2)
    for method in ("mvle", "mvda", "raw"):
        assert MvLE(method=method, **SMALL_NETWORK).fit(*data).score(views[:2], labels) > 0.95
    for method in ("pls", "cca_lda"):
        with pytest.raises(InputError, match="paired"):
            MvLE(method=method).fit(*data)


@pytest.mark.parametrize("sample_count", [1, 2, 4, 14])
def test_tiny_classes_and_constant_view_give_finite_deterministic_results(sample_count):
    views, labels = make_views(0, sample_count=sample_count)
    views[2][:] = 7
    first, second = (MvLE(neighbours=15, **SMALL_NETWORK).fit(views, labels) for _ in range(2))
    assert np.isfinite(first.predict_log_proba(views)).all()
    np.testing.assert_array_equal(first.predict_log_proba(views), second.predict_log_proba(views))


def test_invalid_input_error_names_parameter_or_view():
    views, labels = make_views(0)
    with pytest.raises(NotFittedError):
        MvLE().predict(views)
    with pytest.raises(InputError, match="neighbours"):
        MvLE(neighbours=0).fit(views, labels)
    with pytest.raises(InputError, match="view 1 has 5 samples"):
        MvLE().fit([views[0], views[1][:5]], labels)
    with pytest.raises(InputError, match="view 0 must be finite"):
        MvLE().fit([views[0] * np.nan], labels)
    with pytest.raises(InputError, match="samples that differ"):
        MvLE(method="mvda").fit([np.eye(2)[[0, 0, 1, 1]]], [0, 0, 1, 1])
    model = MvLE(**SMALL_NETWORK).fit(views, labels)
    with pytest.raises(InputError, match="view 0 has 9 features, but was fitted with 5"):
        model.predict([views[1], None, None])
    with pytest.raises(InputError, match="one or more views"):
        model.predict([None] * 3)


def test_elm_leave_one_out_output_equals_refit_without_sample():
    rng = np.random.default_rng(0)
    x, targets = rng.normal(size=(30, 4)), rng.normal(size=(30, 2))
    elm, leave_one_out_outputs = fit_elm(x, targets, unit_count=20, rng=rng)
    activations = compute_elm_activations(elm, x)
    # At the ridge solution, Hᵀ(residuals) = penalty · readout.
    gradient = activations.T @ (targets - apply_elm(elm, x))
    penalty = np.linalg.norm(gradient) / np.linalg.norm(elm["readout"])
    refit = Ridge(penalty).fit(activations[1:], targets[1:])
    np.testing.assert_allclose(leave_one_out_outputs[:1], refit.predict(activations[:1]), atol=1e-6)


def test_pls_matches_scikit_learn_subspace():
    views = [view - view.mean(axis=0) for view in make_views(0)[0][:2]]
    reference = PLSSVD(2, scale=False).fit(*views)
    projections = subspaces.fit_pls(views, dimensions=2)
    assert subspace_angles(projections[0], reference.x_weights_).max() < 1e-6
    assert subspace_angles(projections[1], reference.y_weights_).max() < 1e-6


def test_mvda_aligns_class_centres_across_views():
    views, labels = make_views(0, noise=0.1)
    coordinates = MvLE(method="mvda", **SMALL_NETWORK).fit(views, labels).embedding_
    centres = np.array(
        [[view[labels == name].mean(axis=0) for name in "abc"] for view in coordinates]
    )
    assert centres.std(axis=0).max() < 0.2 * centres.std(axis=1).min()


def make_clips(seed):
    """Build clips whose class needs both streams: each stream encodes one of its two bits."""
    rng = np.random.default_rng(seed)

    def make_track(mean, frame_count):
        values = rng.normal(mean, 0.2, (frame_count, 3)).astype(np.float32)
        return Track(
            np.arange(frame_count) / 10,
            values,
            np.ones(frame_count, bool),
            build_block_names("x", 3),
        )

    labels = np.arange(80) % 4
    clips = [
        Clip({"still": make_track(n // 2, 1), "moving": make_track(n % 2, 10)}, 1, 10)
        for n in labels
    ]
    return clips, labels


@pytest.mark.parametrize("method", METHODS)
def test_pipeline_model_fuses_clips_with_missing_streams(method):
    model = MvleModel(method=method, **SMALL_NETWORK)
    clips, labels = make_clips(0)
    clips[:2] = clips[0].only(["still"]), clips[1].only(["moving"])
    data = Dataset("classify", clips, labels[:, None], tuple("abcd"))
    states = {"still": {}, "moving": {}}
    fusion = model.fit_fusion(data, states)
    assert all(array.dtype != object for array in fusion.values())
    clips, labels = make_clips(1)
    clips[3] = clips[3].only(["moving"])
    scores = np.vstack(model.score_fused(fusion, states, clips))
    np.testing.assert_allclose(scores[3:4], model.score_fused(fusion, states, clips[3:4])[0])
    if method != "raw":
        assert len(select_key_prefix("table/embedding", fusion)["dimension_1"]) == 158
    # Independent views have no correlation for CCA or PLS to find.
    if method not in ("pls", "cca_lda"):
        assert np.mean(scores.argmax(axis=1) == labels) > 0.9


def test_mfeat_accuracy_matches_pls_per_view_and_reaches_97_percent_fused(real_data):
    mvle, pls = (
        compute_mfeat_accuracies(real_data / "mfeat", method) for method in ("mvle", "pls")
    )
    assert mvle["fou"] >= pls["fou"] and mvle["kar"] >= pls["kar"]
    assert mvle["both"] >= 0.97
