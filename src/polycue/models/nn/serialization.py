"""Conversion between torch modules and `State` arrays.

The attribute names of a module's parameters, buffers and submodules become array names in saved
models, so renaming one breaks the models that users have already trained.
"""

from collections.abc import Mapping

import torch
from torch import nn

from polycue.arrays import Array, State


def export_state(network: nn.Module) -> State:
    """Copy the parameters and buffers of `network` into numpy arrays, keyed as in `state_dict`."""
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_state[ModuleT: nn.Module](network: ModuleT, state: Mapping[str, Array]) -> ModuleT:
    """Load arrays from `export_state` into `network`, and return it in eval mode.

    Keys of `state` that `network` does not have are ignored. A buffer that `state` lacks, because
    it was trained before the buffer existed, keeps its initial value.
    """
    absent = {name: value for name, value in network.named_buffers() if name not in state}
    stored = {name: torch.tensor(state[name]) for name in network.state_dict().keys() - absent}
    network.load_state_dict(stored | absent)
    return network.eval()
