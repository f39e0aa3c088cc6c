import subprocess
import sys

import pytest
import torch

from polycue.models.nn.optimizer import AdamW


def test_step_decays_matrices_only_and_skips_parameters_without_gradient():
    matrix, bias, unused = (
        torch.ones(shape, requires_grad=True) for shape in [(2, 3), (3,), (2, 2)]
    )
    optimizer = AdamW([matrix, bias, unused], weight_decay=0.5)
    (4 * matrix.sum() - 2 * bias.sum()).backward()
    optimizer.step(0.1)
    # Adam's first step is the learning rate times the sign of the gradient.
    assert matrix.detach().numpy() == pytest.approx(1 * (1 - 0.1 * 0.5) - 0.1)
    assert bias.detach().numpy() == pytest.approx(1 + 0.1)
    assert (unused == 1).all()
    assert matrix.grad is None and bias.grad is None


def test_step_does_not_import_dynamo():
    script = """
import sys, torch
from polycue.models.nn.optimizer import AdamW
weights = torch.ones(2, 2, requires_grad=True)
weights.sum().backward()
AdamW([weights], weight_decay=0.1).step(0.1)
print("torch._dynamo" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
