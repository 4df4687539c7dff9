"""These tests fail when one of the private functions of torch that the engine calls changes."""

import pytest
import torch

from regmodels.torch_internals import adam_direction, has_hooks, onednn_linear


def test_the_adam_direction_is_the_step_of_torchs_adam_at_a_rate_of_one():
    source = torch.Generator().manual_seed(0)
    weights = torch.zeros(3, 16, dtype=torch.float64, requires_grad=True)
    adam = torch.optim.Adam([weights], lr=1.0, betas=(0.8, 0.9), eps=1e-6)
    mean, square = torch.zeros(2, 3, 16, dtype=torch.float64)
    for step in (1.0, 2.0, 3.0):
        weights.grad = torch.randn(3, 16, generator=source, dtype=torch.float64)
        direction, before = weights.grad.clone(), weights.detach().clone()
        adam_direction(direction, mean, square, [torch.tensor(step)], (0.8, 0.9), 1e-6)
        adam.step()
        torch.testing.assert_close(before + direction, weights.detach())


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_onednn_multiplies_by_the_transpose():
    x, weight = torch.randn(2, 8, 16, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(onednn_linear(x, weight), x @ weight.T)


def test_each_kind_of_hook_is_seen():
    for kind in ("forward", "forward_pre", "full_backward", "full_backward_pre"):
        layer = torch.nn.ReLU()
        assert not has_hooks(layer)
        getattr(layer, f"register_{kind}_hook")(print)
        assert has_hooks(layer)
