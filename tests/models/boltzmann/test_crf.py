"""The CRF of the two-stage baselines."""

from itertools import pairwise, product

import numpy as np
import pytest

from polycue.models.boltzmann.crf import run_forward_backward


def test_forward_backward_matches_enumeration_of_all_paths():
    rng = np.random.default_rng(0)
    scores, transitions = rng.normal(size=(4, 3)), rng.normal(size=(3, 3))
    paths = np.array(list(product(range(3), repeat=4)))
    potentials = np.exp(
        [
            scores[range(4), path].sum() + sum(transitions[pair] for pair in pairwise(path))
            for path in paths
        ]
    )
    one_hot, probabilities = np.eye(3)[paths], potentials / potentials.sum()
    posterior = run_forward_backward(scores, transitions, np.array([0, 4]))
    assert posterior.log_partition == pytest.approx(np.log(potentials.sum()))
    assert posterior.marginals == pytest.approx(np.einsum("p,ptc->tc", probabilities, one_hot))
    expected_counts = np.einsum("p,pti,ptj->ij", probabilities, one_hot[:, :-1], one_hot[:, 1:])
    assert posterior.transition_counts == pytest.approx(expected_counts)
