import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles

from polycue.models.multiview.eigenmaps import compute_eigenmap
from polycue.models.multiview.graph import (
    NeighborGraph,
    compute_edge_weights,
    compute_neighbor_bags,
)

SOLVERS = ["dense", "iterative"]


def make_random_bags(
    seed, *, sample_count=150, class_count=4, class_separation=1.0, neighbor_count=6
):
    rng = np.random.default_rng(seed)
    labels = rng.integers(class_count, size=sample_count)
    view = rng.normal(class_separation * np.eye(class_count)[labels])
    bags = compute_neighbor_bags(
        view, labels, neighbor_count=neighbor_count, class_count=class_count
    )
    return bags, labels


def assert_solves_eigenproblem(result, bags, labels):
    weights = compute_edge_weights(bags, labels)
    degrees, y = weights.sum(axis=1), result.coordinates
    weighted = degrees[:, None] * y
    np.testing.assert_allclose(result.degrees, degrees, rtol=1e-5)
    np.testing.assert_allclose(y.T @ weighted, np.eye(y.shape[1]), atol=1e-5)
    np.testing.assert_allclose(weighted.sum(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(weighted - weights @ y, weighted * result.eigenvalues, atol=1e-4)


def test_six_sample_graph_matches_manual_calculation():
    # K = 1. In view one, a at 0 and a at 1 are neighbours, and the neighbour of b at 3 is a.
    # In view two, the neighbour of a at 0 is b, and b at 5 and b at 6 are neighbours.
    views = np.array([[0, 1, 3], [0, 5, 6]])[..., None]
    labels = np.array([[0, 0, 1], [0, 1, 1]])
    pairs = zip(views, labels, strict=True)
    bags = np.vstack(
        [compute_neighbor_bags(*pair, neighbor_count=1, class_count=2) for pair in pairs]
    )
    assert bags.tolist() == [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    # Equal bags weigh 1. The b and the a with each other's class weigh exp(-(1 + 1) / 2).
    expected = np.zeros((6, 6))
    expected[0, 1], expected[2, 3], expected[4, 5] = 1, np.exp(-1), 1
    np.testing.assert_allclose(compute_edge_weights(bags, labels.ravel()), expected + expected.T)
    # Three components leave λ = 0 twice besides the constant; the single edge then gives λ = 2.
    result = compute_eigenmap(bags, labels.ravel(), dimensions=3)
    np.testing.assert_allclose(result.eigenvalues, [0, 0, 2], atol=1e-12)
    coordinate = np.sqrt(np.e / 2)
    np.testing.assert_allclose(
        abs(result.coordinates[:, 2]), [0, 0, coordinate, coordinate, 0, 0], atol=1e-9
    )
    assert_solves_eigenproblem(result, bags, labels.ravel())


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", range(4))
def test_merged_graph_matches_scipy_solution_of_full_graph(seed, solver):
    bags, labels = make_random_bags(seed)
    assert len(NeighborGraph.from_bags(bags, labels).sample_counts) < len(labels)
    weights = compute_edge_weights(bags, labels)
    degrees = np.diag(weights.sum(axis=1))
    values, vectors = eigh(degrees - weights, degrees)
    result = compute_eigenmap(bags, labels, dimensions=5, solver=solver)
    np.testing.assert_allclose(result.eigenvalues, values[1:6], atol=1e-6)
    assert subspace_angles(result.coordinates, vectors[:, 1:6]).max() < 1e-3
    assert_solves_eigenproblem(result, bags, labels)


def test_tiled_product_equals_dense_matrix(monkeypatch):
    monkeypatch.setattr("polycue.models.multiview.graph._TILE_SIZE", 7)
    graph = NeighborGraph.from_bags(*make_random_bags(0))
    np.testing.assert_allclose(
        graph.multiply_vectors(np.eye(len(graph.sample_counts))), graph.to_dense(), rtol=1e-5
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_disconnected_graph_separates_all_classes(solver):
    bags, labels = make_random_bags(0, class_separation=100)
    result = compute_eigenmap(bags, labels, dimensions=8, solver=solver)
    np.testing.assert_allclose(result.eigenvalues, [0, 0, 0], atol=1e-6)
    assert len(np.unique(result.coordinates.round(6), axis=0)) == 4
    assert_solves_eigenproblem(result, bags, labels)
    repeated = compute_eigenmap(bags, labels, dimensions=8, solver=solver)
    np.testing.assert_array_equal(repeated.coordinates, result.coordinates)


@pytest.mark.parametrize("solver", SOLVERS)
def test_isolated_sample_lies_at_origin(solver):
    bags, labels = make_random_bags(0)
    bags, labels = np.pad(bags, ((0, 0), (0, 1))), np.append(labels[:-1], 4)
    result = compute_eigenmap(bags, labels, dimensions=4, solver=solver)
    assert result.degrees[-1] == 0 and not result.coordinates[-1].any()
    assert_solves_eigenproblem(result, bags, labels)


@pytest.mark.parametrize("seed", range(20))
def test_solvers_agree_on_small_irregular_graphs(seed):
    rng = np.random.default_rng(seed)
    sample_count, class_count, neighbor_count, dimensions = rng.integers(
        [2, 2, 1, 1], [120, 12, 16, 12]
    )
    bags, labels = make_random_bags(
        seed,
        sample_count=sample_count,
        class_count=class_count,
        class_separation=3,
        neighbor_count=neighbor_count,
    )
    dense, iterative = (
        compute_eigenmap(bags, labels, dimensions=dimensions, solver=s) for s in SOLVERS
    )
    np.testing.assert_allclose(iterative.eigenvalues, dense.eigenvalues, atol=1e-5)
    assert_solves_eigenproblem(iterative, bags, labels)
