"""The forward pass of MHON: from one view into the common space, and from there to the classes.

The state of a view, under `view<index>/`, holds its `scaler`, its mapping into the common space
(an `embedder`, a `projection`, or neither for raw features), and `evidence`: the affine map from
the classifier's outputs to log-likelihoods. ELM stands for extreme learning machine.
"""

from collections.abc import Sequence

import numpy as np

from polycue.arrays import Array, State, select_key_prefix
from polycue.models.heads import log_softmax


def apply_scaler(scaler: State, values: Array) -> Array:
    """Standardise the columns of (samples, features) `values`."""
    return (values - scaler["mean"]) / scaler["scale"]


def compute_elm_activations(elm: State, inputs: Array) -> Array:
    """Compute the (samples, units) activations of an ELM's random layer."""
    activations = inputs @ elm["weights"].astype(float)
    activations += elm["biases"]
    return np.maximum(activations, 0, out=activations)


def apply_elm(elm: State, inputs: Array) -> Array:
    """Compute an ELM's (samples, outputs) outputs for (samples, features) `inputs`."""
    return compute_elm_activations(elm, inputs) @ elm["readout"] + elm["intercept"]


def embed_view(state: State, view_index: int, values: Array) -> Array:
    """Map new (samples, features) `values` of one view to (samples, dimensions) coordinates."""
    view_state = select_key_prefix(f"view{view_index}", state)
    values = apply_scaler(select_key_prefix("scaler", view_state), values)
    if embedder := select_key_prefix("embedder", view_state):
        return apply_elm(embedder, values)
    return values @ view_state["projection"] if "projection" in view_state else values


def embed_training_view(state: State, view_index: int, values: Array) -> Array:
    """Return the (samples, dimensions) coordinates of one view's training `values`.

    With the method `mvle` they are the stored eigenmap, not the network's approximation of it.
    """
    key = f"view{view_index}/guide"
    return state[key] if key in state else embed_view(state, view_index, values)


def predict_log_probabilities(state: State, views: Sequence[Array | None]) -> Array:
    """Predict (samples, classes) log-probabilities from paired (samples, features) `views`.

    Views are treated as conditionally independent given the class. None is a missing view.
    """
    log_posterior = state["prior"]
    for view_index, values in enumerate(views):
        if values is None:
            continue
        view_state = select_key_prefix(f"view{view_index}", state)
        view_classifier = select_key_prefix("classifier", view_state)
        classifier = view_classifier or select_key_prefix("classifier", state)
        coordinates = embed_view(state, view_index, values)
        inputs = apply_scaler(select_key_prefix("scaler", classifier), coordinates)
        weighted_outputs = apply_elm(classifier, inputs) @ view_state["evidence/weights"]
        log_posterior = log_posterior + weighted_outputs + view_state["evidence/offsets"]
    return log_softmax(log_posterior)
