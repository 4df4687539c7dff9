"""Sums up tensors in a few numbers, by which they can later be recognized."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sweeps.records import Sketch

_SHARES = 8
_PIECE = 1 << 20
_DEEPEST = 8


class Sketcher:
    """Takes tensors, arrays, numbers and text, also within containers. Their order counts.

    Floats are projected at random in float64. Rounding errors of relative size e then move a sum
    by about e times its share's norm, and a change to one value moves it by at least that change.
    """

    def __init__(self) -> None:
        self._layout, self._exact = hashlib.sha256(), hashlib.sha256()
        self._sums, self._squares = np.zeros(_SHARES), np.zeros(_SHARES)
        self._random = np.random.Generator(np.random.PCG64(0))

    def add(self, value: Any, depth: int = 0) -> None:
        if isinstance(value, Tensor):
            self._add_array(_as_array(value))
        elif isinstance(value, np.ndarray | np.generic | float):
            self._add_array(np.asarray(value))
        elif isinstance(value, str | bytes | int | None):
            self._exact.update(ascii(value).encode())
        elif depth < _DEEPEST:
            for name, part in _parts_of(value):
                self._layout.update(name.encode(errors="replace"))
                self.add(part, depth + 1)

    def _add_array(self, array: NDArray[Any]) -> None:
        self._layout.update(repr(array.shape).encode())
        if array.dtype.kind == "O":
            self.add(array.tolist())
        elif array.dtype.kind != "f":
            self._exact.update(array.tobytes())
        else:
            flat = array.reshape(-1)
            for start in range(0, len(flat), _PIECE):
                self._add_floats(flat[start : start + _PIECE].astype(np.float64))

    def _add_floats(self, values: NDArray[np.float64]) -> None:
        odd = np.flatnonzero(~np.isfinite(values))
        self._exact.update(odd.tobytes() + np.nan_to_num(values[odd]).tobytes())
        values[odd] = 0
        # Large values are shrunk, so that their rounding cannot hide a change to a small one.
        padded = np.concatenate([np.arcsinh(values), np.zeros(-len(values) % _SHARES)])
        shares = padded.reshape(-1, _SHARES)
        draws = self._random.random(shares.shape) - 0.5
        self._sums += (shares * (draws + np.copysign(1, draws))).sum(0)
        self._squares += np.square(shares).sum(0)

    def sketch(self) -> Sketch:
        return Sketch(
            layout=self._layout.hexdigest()[:12],
            exact=self._exact.hexdigest()[:16],
            sums=[float(f"{x:.10g}") for x in self._sums],
            norms=[float(f"{x:.2g}") for x in np.sqrt(self._squares)],
        )


def sketch_of(value: Any) -> Sketch:
    sketcher = Sketcher()
    sketcher.add(value)
    return sketcher.sketch()


def held_tensors(module: nn.Module) -> dict[str, Tensor]:
    """Name a module's parameters and buffers, and the tensors that are its plain attributes."""
    tensors: dict[str, Tensor] = dict(module.named_parameters()) | dict(module.named_buffers())
    for prefix, part in module.named_modules():
        for name, value in vars(part).items():
            if isinstance(value, Tensor):
                tensors[f"{prefix}.{name}".lstrip(".")] = value
    return {name: x for name, x in tensors.items() if not nn.parameter.is_lazy(x)}


def _as_array(tensor: Tensor) -> NDArray[Any]:
    tensor = tensor.detach().cpu()
    if tensor.is_nested:
        tensor = torch.nested.to_padded_tensor(tensor, 0)
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse_coo().coalesce()
        tensor = torch.cat([entries.indices().flatten(), entries.values().flatten()])
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return tensor.numpy()


def _parts_of(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return sorted(((str(key), x) for key, x in value.items()), key=lambda pair: pair[0])
    if isinstance(value, tuple | list):
        return [("item", x) for x in value]
    if dataclasses.is_dataclass(value):
        return [(x.name, getattr(value, x.name)) for x in dataclasses.fields(value)]
    return _parts_of(getattr(value, "__dict__", {}))
