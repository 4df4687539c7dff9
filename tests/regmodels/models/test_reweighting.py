import pytest
import torch
from torch import nn

from regmodels.models.reweighting import apply_with_weight


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("mode", ["zeros", "reflect", "circular"])
@pytest.mark.parametrize("padding", ["same", "valid", (1, 2, 0)])
def test_a_convolution_with_another_weight_equals_the_layer_that_has_it(axes, mode, padding):
    padding, stride = (padding, 1) if isinstance(padding, str) else (padding[:axes], 2)
    kind = (nn.Conv1d, nn.Conv2d, nn.Conv3d)[axes - 1]
    shape = 4, 6, (4, 3, 2)[:axes], stride, padding, (1, 2, 1)[:axes], 2
    layer, other = (kind(*shape, bias=bias, padding_mode=mode) for bias in (True, False))
    x = torch.randn(2, 4, *[7] * axes)
    assert torch.equal(apply_with_weight(layer, x, other.weight), other(x))
