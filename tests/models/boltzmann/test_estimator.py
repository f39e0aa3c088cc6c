"""The Boltzmann estimator on NumPy arrays."""

import numpy as np
import pytest

from polycue.errors import InputError
from polycue.models.boltzmann.estimator import Boltzmann
from tests.studies import read_code_blocks


def make_oscillations(example_count, seed):
    """Return two noisy linear views of a slow or fast oscillation, and the labels."""
    rng, labels = np.random.default_rng(seed), np.arange(example_count) % 2
    phase = np.arange(24) * (0.3 + 0.6 * labels[:, None]) + rng.uniform(0, 7, (example_count, 1))
    circle = 1.4 * np.stack([np.sin(phase), np.cos(phase)], -1)
    views = {"a": circle, "b": circle @ [[1, 0.7, 0], [0, -0.7, 1]]}
    streams = {name: view + 0.05 * rng.normal(size=view.shape) for name, view in views.items()}
    return streams, labels


@pytest.mark.parametrize("objective", ["hybrid", "paper"])
def test_binary_drbm_classifies_noisy_patterns(objective):
    rng, labels = np.random.default_rng(0), np.array(["x", "y", "z"] * 100)
    patterns = rng.integers(2, size=(3, 20))[np.arange(300) % 3] ^ (rng.random((300, 20)) < 0.1)
    model = Boltzmann(16, binary=True, objective=objective, epochs=40, rate=0.05)
    model.fit(patterns[:210], labels[:210])
    assert np.mean(model.predict(patterns[210:]) == labels[210:]) > 0.95


def test_mmdcrbm_classifies_from_any_subset_of_streams():
    training_data, training_labels = make_oscillations(64, seed=0)
    test_data, test_labels = make_oscillations(40, seed=1)
    model = Boltzmann({"a": 24, "b": 16}, {"a": 2, "b": 3}, fusion_hidden=8, epochs=60)
    model.fit(training_data, training_labels)
    for streams in ("ab", "a", "b"):
        predictions = model.predict({stream: test_data[stream] for stream in streams})
        assert np.mean(predictions == test_labels) > 0.9
    with pytest.raises(InputError, match="a has 3 features"):
        model.predict({"a": test_data["b"]})


def test_mmcrbm_generates_one_stream_from_the_other():
    training_data, _ = make_oscillations(64, seed=0)
    test_data, _ = make_oscillations(10, seed=1)
    model = Boltzmann(32, 0, fusion_hidden=32, epochs=200, batch=8, rate=0.03).fit(training_data)
    generated = model.fill({"a": test_data["a"]}, stream="b")
    assert np.mean((generated - test_data["b"]) ** 2) < 0.6 * test_data["b"].var()
    assert model.transform(test_data).shape == (10, 24, 32)


def test_crbm_fills_a_gap_and_keeps_valid_frames():
    training_data = make_oscillations(128, seed=0)[0]["a"][1::2]
    expected = make_oscillations(20, seed=1)[0]["a"][1::2]
    incomplete = expected.copy()
    incomplete[:, 10:14] = np.nan
    filled = Boltzmann(32, 3, epochs=150, batch=8, rate=0.02).fit(training_data).fill(incomplete)
    np.testing.assert_allclose(filled[:, :10], expected[:, :10], atol=1e-6)
    persistence_error = np.mean((expected[:, 9:10] - expected[:, 10:14]) ** 2)
    assert np.mean((filled - expected)[:, 10:14] ** 2) < persistence_error / 4


def test_label_errors_name_the_invalid_value():
    vectors, model = np.eye(4), Boltzmann(2, objective="paper", epochs=1)
    with pytest.raises(InputError, match="labels has 3 entries, but data has 4 examples"):
        model.fit(vectors, ["x", "y", "x"])
    model.fit(vectors, ["x", "y", "x", "y"])
    with pytest.raises(InputError, match=r"labels contains 'z', .* \['x', 'y'\]"):
        model.fill(vectors, ["x", "z", "x", "y"])


def test_manual_example_predicts_its_labels(capsys):
    exec(read_code_blocks("docs/methods/mmdcrbm.md", "From Python", "python"), {})
    assert capsys.readouterr().out.startswith("['slow' 'fast']")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: Boltzmann(rate=0), "rate must be a positive"),
        (lambda x: Boltzmann().predict(x), "call fit"),
        (lambda x: Boltzmann().transform(x), "call fit"),
        (lambda x: Boltzmann(hidden={"a": 2}).fit({"b": x}), "hidden has no entry for stream 'b'"),
    ],
)
def test_misuse_names_the_parameter(call, message):
    with pytest.raises(InputError, match=message):
        call(np.zeros((4, 2)))
