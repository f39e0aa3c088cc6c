"""The paper's equations on small machines, against enumeration of all states and autograd.

As in the paper, v are visible units, h hidden units and y a one-hot label.
"""

from itertools import product

import pytest
import torch
from torch.testing import assert_close

from polycue.models.boltzmann.contrastive import (
    Phase,
    compute_energy,
    compute_joint_label_logits,
    compute_top_down_means,
    compute_updates,
    run_bottom_up_pass,
    sample_phases,
)
from polycue.models.boltzmann.gibbs import compute_generation_error
from polycue.models.boltzmann.layers import FrameWindow, LayerConfig
from polycue.models.boltzmann.machine import BoltzmannMachine, FusionLayerConfig, StreamBatch

VARIANTS = {
    "RBM": (1, 0, 0),
    "CRBM": (1, 2, 0),
    "MMCRBM": (2, 2, 0),
    "DRBM": (1, 0, 3),
    "DCRBM": (1, 2, 3),
    "MMDCRBM": (2, 2, 3),
}
"""The stream count, history length and class count of each model."""
parametrize_visible_type = pytest.mark.parametrize(
    "binary", [True, False], ids=["binary", "gaussian"]
)


def make_machine_and_batch(variant, binary):
    """Build a machine with large random parameters, and two sequences of four frames."""
    torch.manual_seed(0)
    stream_count, history_length, class_count = VARIANTS[variant]
    configs = {
        stream: LayerConfig(2 + index, 3 - index, history_length + index, binary=binary)
        for index, stream in enumerate("ab"[:stream_count])
    }
    fusion_config = FusionLayerConfig(2, 1) if stream_count > 1 else None
    machine = BoltzmannMachine(configs, class_count, fusion_config).double()
    for parameter in machine.parameters():
        parameter.data.normal_()
    batch = {}
    for stream, config in configs.items():
        values = torch.randn(2, 4, config.visible_count).double()
        valid = torch.ones(2, 4, dtype=torch.bool)
        batch[stream] = StreamBatch((values > 0).double() if binary else values, valid)
    return machine.requires_grad_(False), batch


def enumerate_binary_states(unit_count):
    return torch.tensor(list(product((0.0, 1.0), repeat=unit_count))).double()


def enumerate_labels(class_count):
    """Return every one-hot label; without classes, one empty label."""
    return (torch.eye(class_count) if class_count else torch.zeros(1, 0)).double()


def compute_reference_energy(layer, v, past, h, y):
    """Compute equation 19 for one frame, term by term."""
    c, d = layer.a + past @ layer.A, layer.b + past @ layer.B
    visible_term = -(c * v).sum() if layer.config.binary else ((v - c) ** 2).sum() / 2
    return visible_term - d @ h - v @ layer.W @ h - y @ layer.s - y @ layer.U @ h


def get_last_frame_windows(machine, batch):
    return {
        stream: FrameWindow(window.current[0, -1], window.past[0, -1])
        for stream, window in machine.build_windows(batch).items()
    }


def zero_visible_units(windows):
    return {name: FrameWindow(0 * window.current, window.past) for name, window in windows.items()}


@parametrize_visible_type
@pytest.mark.parametrize("variant", ["RBM", "CRBM", "DRBM", "DCRBM"])
def test_stream_layer_matches_enumeration(variant, binary):
    machine, batch = make_machine_and_batch(variant, binary)
    layer, window = machine.top_layer, get_last_frame_windows(machine, batch)["a"]
    hidden_states, labels = enumerate_binary_states(3), enumerate_labels(machine.class_count)
    log_potentials = torch.tensor(
        [[-compute_reference_energy(layer, *window, h, y) for h in hidden_states] for y in labels]
    )
    h = hidden_states[5]
    for y, row in zip(labels, log_potentials, strict=True):
        assert_close(layer.compute_free_energy(window, y), -row.logsumexp(0))
        assert_close(layer.compute_hidden_mean(window, y), row.softmax(0) @ hidden_states)
        assert_close(compute_energy(machine, Phase(y, {"a": window}, {"a": h})), -row[5])
    if machine.class_count:
        posterior = layer.compute_exact_logits(layer.compute_hidden_input(window)).softmax(0)
        assert_close(posterior, log_potentials.logsumexp(1).softmax(0))
        assert_close(layer.compute_label_logits(h).softmax(0), log_potentials[:, 5].softmax(0))
    # Gaussian visible units are summed on a grid, whose error is far below the tolerance.
    axis = torch.arange(-15.0, 15.1, 0.75).double()
    visible_states = enumerate_binary_states(2) if binary else torch.cartesian_prod(axis, axis)
    visible_probabilities = torch.tensor(
        [-compute_reference_energy(layer, v, window.past, h, labels[0]) for v in visible_states]
    ).softmax(0)
    visible_mean = layer.compute_visible_mean(h, layer.compute_visible_bias(window.past))
    assert_close(visible_mean, visible_probabilities @ visible_states)


@parametrize_visible_type
@pytest.mark.parametrize("variant", ["MMCRBM", "MMDCRBM"])
def test_fusion_layer_matches_enumeration(variant, binary):
    machine, batch = make_machine_and_batch(variant, binary)
    windows, fusion = get_last_frame_windows(machine, batch), machine.fusion
    hidden_states, fusion_states = enumerate_binary_states(5), enumerate_binary_states(2)
    labels, fusion_past = enumerate_labels(machine.class_count), torch.rand(5).double()

    def compute_log_potential(y, h, fusion_h, windows=windows):
        """Compute minus equation 23, in which only the fusion layer has a label bias."""
        fusion_input = fusion.b + fusion_past @ fusion.B + h @ fusion.W + y @ fusion.U
        total = y @ fusion.s + fusion_input @ fusion_h
        layers = machine.stream_layers.items()
        for (stream, layer), stream_h in zip(layers, h.split([3, 2]), strict=True):
            energy = compute_reference_energy(layer, *windows[stream], stream_h, y)
            total = total - energy - y @ layer.s
        return total

    y, h, fusion_h = labels[-1], hidden_states[13], fusion_states[2]
    hidden = dict(zip("ab", h.split([3, 2]), strict=True))
    fusion_window = FrameWindow(h, fusion_past)
    phase = Phase(y, windows, hidden, fusion_window, fusion_h)
    assert_close(compute_energy(machine, phase), -compute_log_potential(y, h, fusion_h))

    logits = torch.tensor([compute_log_potential(y, h, state) for state in fusion_states])
    assert_close(fusion.compute_hidden_mean(fusion_window, y), logits.softmax(0) @ fusion_states)

    zeroed_windows = zero_visible_units(windows)
    logits = torch.tensor(
        [compute_log_potential(y, state, fusion_h, zeroed_windows) for state in hidden_states]
    )
    top_down_means = compute_top_down_means(machine, windows, y, fusion_h)
    assert_close(torch.cat(list(top_down_means.values())), logits.softmax(0) @ hidden_states)

    if machine.class_count:
        logits = torch.tensor([compute_log_potential(label, h, fusion_h) for label in labels])
        posterior = compute_joint_label_logits(machine, hidden, fusion_h).softmax(0)
        assert_close(posterior, logits.softmax(0))


@parametrize_visible_type
def test_paper_logits_match_the_fusion_free_energy(binary):
    machine, batch = make_machine_and_batch("MMDCRBM", binary)
    windows, expected_logits = machine.build_windows(batch), []
    for y in enumerate_labels(3):
        phase = run_bottom_up_pass(machine, windows, y)
        phase = phase._replace(windows=zero_visible_units(windows))
        log_potentials = [
            -compute_energy(machine, phase._replace(fusion_hidden=state))
            for state in enumerate_binary_states(2)
        ]
        expected_logits.append(torch.stack(log_potentials).logsumexp(0).mean(1))
    expected = torch.stack(expected_logits, 1).softmax(1)
    assert_close(machine.compute_paper_logits(batch).softmax(1), expected)


@pytest.mark.parametrize("variant", VARIANTS)
@parametrize_visible_type
def test_equation_24_matches_autograd(variant, binary):
    machine, batch = make_machine_and_batch(variant, binary)
    targets = torch.tensor([0, 2 if machine.class_count else 0])
    data, reconstruction, frame_mask = sample_phases(machine, batch, targets)
    updates = compute_updates(machine, batch, data, reconstruction, frame_mask)
    machine.requires_grad_(True)
    (compute_energy(machine, reconstruction) - compute_energy(machine, data)).mean().backward()
    trained_parameters = {
        parameter
        for parameter in machine.parameters()
        if parameter.numel() and parameter.grad is not None
    }
    assert trained_parameters == {parameter for parameter in updates if parameter.numel()}
    for parameter in trained_parameters:
        assert_close(updates[parameter].double(), parameter.grad)


def test_history_repeats_the_first_frame_of_its_own_sequence():
    machine, _ = make_machine_and_batch("CRBM", binary=False)
    window = machine.top_layer.build_window(torch.arange(12.0).reshape(2, 3, 2))
    assert window.past[1].tolist() == [[6, 7, 6, 7], [6, 7, 6, 7], [8, 9, 6, 7]]


def test_equation_26_matches_a_worked_example():
    target, generated = torch.tensor([[3.0, 4], [0, 5]]), torch.tensor([[3.0, 3], [2, 5]])
    assert_close(compute_generation_error(generated, target), torch.tensor([1 / 25, 5 / 50]))
