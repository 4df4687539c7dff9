"""Writes the state of a training and reads it back, without a pickle."""

import io
import json
from typing import IO, Any

import numpy as np
import torch

from regmodels.training.member import Checkpoint, TrainingResult

_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set)}
_RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Checkpoint, TrainingResult)}


def save(state: Any, file: IO[bytes]) -> None:
    """Write a NumPy archive, whose first array is JSON that refers to the others by number."""
    arrays: list[Any] = [None]

    def tagged(x: Any) -> list[Any]:
        if isinstance(x, torch.Tensor | np.ndarray):
            arrays.append(x.detach().cpu().numpy() if isinstance(x, torch.Tensor) else x)
            return ["tensor" if isinstance(x, torch.Tensor) else "array", len(arrays) - 1]
        if (kind := type(x).__name__) in _RECORDS:
            return [kind, [*map(tagged, vars(x).values())]]
        if kind in _COLLECTIONS or kind == "dict":
            return [kind, [*map(tagged, x.items() if kind == "dict" else x)]]
        return ["value", x.item() if isinstance(x, np.generic) else x]

    arrays[0] = np.frombuffer(json.dumps(tagged(state)).encode(), np.uint8)
    np.savez(file, *arrays, allow_pickle=False)


def from_bytes(stored: bytes, device: torch.device) -> Any:
    arrays = np.load(io.BytesIO(stored))

    def restored(kind: str, content: Any) -> Any:
        if kind == "value":
            return content
        if kind in ("tensor", "array"):
            array = arrays[f"arr_{content}"]
            # The copy has torch's own alignment, on which some kernels' rounding depends.
            return torch.from_numpy(array).to(device, copy=True) if kind == "tensor" else array
        parts = [restored(*part) for part in content]
        return _RECORDS[kind](*parts) if kind in _RECORDS else _COLLECTIONS.get(kind, dict)(parts)

    return restored(*json.loads(arrays["arr_0"].tobytes()))
