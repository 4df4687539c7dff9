"""The number format of training, and the GPU settings that enforce it."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from regmodels.settings import Role, setting


@dataclass(frozen=True)
class Precision:
    precision: str = setting(
        "Number format of the products in training; weights and evaluation stay float32. "
        "tf32 differs from float32 only on a GPU",
        default="float32",
        role=Role.SHAPE,
        choices=("float32", "tf32", "bfloat16"),
    )

    @property
    def uses_bfloat16(self) -> bool:
        return self.precision == "bfloat16"

    @contextlib.contextmanager
    def on(self, device: torch.device) -> Iterator[None]:
        """Make a GPU use this precision and deterministic convolutions within the block.

        By torch's own defaults, convolutions use TF32 and do not repeat their rounding.
        """
        if device.type != "cuda":
            yield
            return
        products, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
        # Torch raises if its older flags are read after the newer ones were set. Setting the older
        # ones keeps both in step, so this reads the newer and writes the older.
        kinds: list[Any] = [products, cudnn.conv, cudnn.rnn]  # type: ignore[attr-defined]
        before, was_deterministic = [kind.fp32_precision for kind in kinds], cudnn.deterministic
        products.allow_tf32 = cudnn.allow_tf32 = self.precision == "tf32"
        cudnn.deterministic = True
        try:
            yield
        finally:
            products.allow_tf32, cudnn.allow_tf32 = (x == "tf32" for x in before[:2])
            cudnn.deterministic = was_deterministic
            for kind, precision in zip(kinds, before, strict=True):
                kind.fp32_precision = precision


def is_narrow(x: object) -> bool:
    """Tell whether `x` is a tensor of floats with fewer bits than float32."""
    return isinstance(x, torch.Tensor) and x.dtype.is_floating_point and x.dtype.itemsize < 4


class Widening(TorchFunctionMode):
    """Turns narrow results into float32, for code that casts inputs to its weights' old type."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        return result.float() if is_narrow(result) else result
