"""The Laplacian eigenmap: the solutions of L y = λ D y with the smallest eigenvalues."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import orth
from sklearn.exceptions import ConvergenceWarning

from polycue.arrays import Array
from polycue.models.multiview.graph import NeighborGraph

type Solver = Literal["auto", "dense", "iterative"]

MAX_DENSE_NODE_COUNT = 500
_TOLERANCE = 1e-5
_MAX_ITERATIONS = 200


@dataclass(frozen=True)
class Eigenmap:
    """An embedding of the samples of a graph."""

    coordinates: Array
    """(samples, dimensions) Y, with YᵀDY = I and 1ᵀDY = 0."""
    eigenvalues: Array
    """(dimensions,) λ, ascending."""
    degrees: Array
    """(samples,) the diagonal of D."""


def compute_eigenmap(
    bags: Array, labels: Array, *, dimensions: int, solver: Solver = "auto"
) -> Eigenmap:
    """Embed samples by the graph of their bags of neighbours (section 3.2).

    Parameters
    ----------
    bags
        (samples, classes) neighbour counts.
    labels
        (samples,) class indices.
    dimensions
        The maximum number of columns. There are fewer if the graph has too few connected nodes.
    solver
        `auto` is dense for up to `MAX_DENSE_NODE_COUNT` nodes, and iterative above.

    Returns
    -------
    Eigenmap
        A sample without an edge lies at the origin.
    """
    graph = NeighborGraph.from_bags(bags, labels)
    node_count = len(graph.sample_counts)
    is_dense = solver == "dense" or (solver == "auto" and node_count <= MAX_DENSE_NODE_COUNT)
    apply_weights = graph.to_dense().__matmul__ if is_dense else graph.multiply_vectors
    degrees = apply_weights(np.ones((node_count, 1)))
    sample_degrees = (degrees[:, 0] / graph.sample_counts)[graph.node_indices]
    sqrt_degrees = np.sqrt(degrees)
    inverse_sqrt_degrees = np.divide(
        1, sqrt_degrees, out=np.zeros_like(sqrt_degrees), where=sqrt_degrees > 0
    )
    dimensions = min(dimensions, int(np.count_nonzero(degrees)) - 1)
    if dimensions < 1:
        return Eigenmap(np.zeros((len(bags), 0)), np.zeros(0), sample_degrees)
    trivial_vector = sqrt_degrees / np.linalg.norm(sqrt_degrees)

    def apply_normalized_weights(vectors: Array) -> Array:
        # With v = D^½ y the problem is D^-½ W D^-½ v = (1 - λ) v, whose spectrum lies in [-1, 1].
        # The constant solution and the isolated nodes are shifted below that range. They are
        # identified by direction, since λ = 0 repeats in a disconnected graph.
        deflated = trivial_vector @ (trivial_vector.T @ vectors) + (degrees == 0) * vectors
        return inverse_sqrt_degrees * apply_weights(inverse_sqrt_degrees * vectors) - 3 * deflated

    if is_dense:
        values, vectors = np.linalg.eigh(apply_normalized_weights(np.eye(node_count)))
        values, vectors = values[::-1][:dimensions], vectors[:, ::-1][:, :dimensions]
    else:
        initial_vectors = sqrt_degrees * _sample_smooth_vectors(graph, 2 * dimensions + 8)
        values, vectors = _find_leading_eigenpairs(
            apply_normalized_weights, initial_vectors, count=dimensions
        )
    coordinates = inverse_sqrt_degrees * vectors
    coordinates *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(dimensions)])
    return Eigenmap(coordinates[graph.node_indices], 1 - values, sample_degrees)


def _sample_smooth_vectors(graph: NeighborGraph, count: int) -> Array:
    """Return (nodes, count) random combinations of class indicators and bags, plus noise.

    Both are smooth on the graph, so the combinations are close to the leading eigenvectors.
    """
    rng = np.random.default_rng(0)
    basis = np.hstack([np.eye(graph.bags.shape[1])[graph.labels], graph.bags / graph.bags.max()])
    combinations = basis @ rng.normal(size=(basis.shape[1], count))
    return combinations + rng.normal(0, 0.01, (len(basis), count))


def _find_leading_eigenpairs(
    apply_operator: Callable[[Array], Array], initial_vectors: Array, *, count: int
) -> tuple[Array, Array]:
    """Find the `count` largest eigenpairs of a symmetric operator by restarted block Lanczos.

    A pass over the graph costs about as much for one vector as for a block, so the number of
    passes is minimised. A block also finds every copy of a repeated eigenvalue, unlike ARPACK.
    """
    block_size = initial_vectors.shape[1]
    basis = np.linalg.qr(initial_vectors)[0]
    products = apply_operator(basis)
    for _ in range(_MAX_ITERATIONS):
        values, rotation = np.linalg.eigh(basis.T @ products)
        values, rotation = values[::-1], rotation[:, ::-1]
        vectors = basis @ rotation[:, :block_size]
        residuals = products @ rotation[:, :block_size] - vectors * values[:block_size]
        residual_norms = np.linalg.norm(residuals, axis=0)
        if residual_norms[:count].max() < _TOLERANCE:
            break
        if basis.shape[1] >= 8 * block_size:
            restart_rotation = rotation[:, : 3 * block_size]
            basis, products = basis @ restart_rotation, products @ restart_rotation
        directions = residuals[:, residual_norms >= _TOLERANCE]
        for _ in range(2):
            directions = orth(directions - basis @ (basis.T @ directions), rcond=1e-6)
        basis = np.hstack([basis, directions])
        products = np.hstack([products, apply_operator(directions)])
    else:
        warnings.warn(
            f"the embedding did not converge in {_MAX_ITERATIONS} iterations (residual "
            f"{residual_norms[:count].max():.1e}); increase `neighbours`",
            ConvergenceWarning,
            stacklevel=2,
        )
    return values[:count], vectors[:, :count]
