"""Bags of neighbours, and the graph that they define over the samples of all views."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import Self

import numpy as np
from sklearn.neighbors import NearestNeighbors

from polycue.arrays import Array

_TILE_SIZE = 512


def compute_neighbor_bags(
    view: Array, labels: Array, *, neighbor_count: int, class_count: int
) -> Array:
    """Count the classes among each sample's nearest neighbours in its own view (section 3.1).

    Parameters
    ----------
    view
        (samples, features) values.
    labels
        (samples,) class indices below `class_count`.
    neighbor_count
        K. A sample is not its own neighbour; in a smaller view, all other samples are neighbours.

    Returns
    -------
    Array
        (samples, classes) integer counts.
    """
    bags = np.zeros((len(view), class_count), np.int64)
    if len(view) > 1:
        search = NearestNeighbors(n_neighbors=min(neighbor_count, len(view) - 1)).fit(view)
        neighbor_indices = search.kneighbors(return_distance=False)
        np.add.at(bags, (np.arange(len(view))[:, None], labels[neighbor_indices]), 1)
    return bags


def compute_heat_kernel(row_bags: Array, column_bags: Array) -> Array:
    """Compute exp(-‖b_p - b_q‖² / c) between float bags (p, c) and (q, c), as a (p, q) array."""
    exponent = (2 * row_bags) @ column_bags.T
    exponent -= (row_bags**2).sum(axis=1)[:, None]
    exponent -= (column_bags**2).sum(axis=1)
    exponent /= row_bags.shape[1]
    return np.exp(exponent, out=exponent)


def compute_edge_weights(bags: Array, labels: Array) -> Array:
    """Compute the dense (samples, samples) weight matrix W (section 3.2).

    Two different samples are connected if each has the other's class in its bag. The weight is the
    heat kernel of their bags. `bags` is (samples, classes); `labels` holds (samples,) indices.
    """
    has_class = (bags > 0)[:, labels]
    kernel = compute_heat_kernel(bags.astype(float), bags.astype(float))
    weights = kernel * (has_class & has_class.T)
    np.fill_diagonal(weights, 0)
    return weights


@dataclass(frozen=True)
class NeighborGraph:
    """The graph W, with all samples that share a bag and a label merged into one node.

    The weight between two nodes is the sum of the weights between their samples. Merged samples
    have the same edges, so they are equal in every eigenvector of L y = λ D y with λ < 1.
    """

    bags: Array
    """(nodes, classes) neighbour counts."""
    labels: Array
    """(nodes,) class indices."""
    sample_counts: Array
    """(nodes,) the number of merged samples."""
    node_indices: Array
    """(samples,) the node of each sample."""

    @classmethod
    def from_bags(cls, bags: Array, labels: Array) -> Self:
        """Build the graph of samples with (samples, classes) `bags` and (samples,) `labels`."""
        nodes, node_indices, sample_counts = np.unique(
            np.column_stack([labels, bags]), axis=0, return_inverse=True, return_counts=True
        )
        return cls(nodes[:, 1:], nodes[:, 0], sample_counts, node_indices)

    @property
    def self_loop_weights(self) -> Array:
        """(nodes,) the total weight of the edges among each node's samples."""
        is_connected = self.bags[np.arange(len(self.labels)), self.labels] > 0
        return is_connected * self.sample_counts * (self.sample_counts - 1.0)

    def to_dense(self) -> Array:
        """Return the (nodes, nodes) weight matrix."""
        weights = compute_edge_weights(self.bags, self.labels)
        weights *= np.outer(self.sample_counts, self.sample_counts)
        return weights + np.diag(self.self_loop_weights)

    def multiply_vectors(self, vectors: Array) -> Array:
        """Compute `to_dense() @ vectors` for (nodes, columns) `vectors`.

        The result has single precision, and memory is linear in the number of nodes.
        """
        bags = self.bags.astype(np.float32)
        weighted = (self.sample_counts[:, None] * vectors).astype(np.float32)
        total = np.zeros(vectors.shape)
        for rows, columns in self._generate_tiles():
            tile = compute_heat_kernel(bags[rows], bags[columns])
            if rows is columns:
                np.fill_diagonal(tile, 0)
            else:
                total[columns] += tile.T @ weighted[rows]
            total[rows] += tile @ weighted[columns]
        return self.sample_counts[:, None] * total + self.self_loop_weights[:, None] * vectors

    def _generate_tiles(self) -> Iterator[tuple[Array, Array]]:
        """Yield fully connected pairs of node index sets that cover one triangle of W.

        The edges between classes a and b connect every node of a that has b in its bag to every
        node of b that has a in its bag, so no absent edge is visited.
        """
        class_nodes = [np.flatnonzero(self.labels == label) for label in range(self.bags.shape[1])]

        def split_nodes(label: int, bag_label: int) -> list[Array]:
            nodes = class_nodes[label][self.bags[class_nodes[label], bag_label] > 0]
            return [nodes[start : start + _TILE_SIZE] for start in range(0, len(nodes), _TILE_SIZE)]

        for a, b in combinations_with_replacement(range(len(class_nodes)), 2):
            if a == b:
                yield from combinations_with_replacement(split_nodes(a, a), 2)
            else:
                yield from product(split_nodes(a, b), split_nodes(b, a))
