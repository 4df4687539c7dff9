"""Reads the saved models that `tie_to` names."""

from collections.abc import Callable, Mapping
from pathlib import Path

import safetensors.torch

from regmodels.models.layout import Layout, Slot
from regmodels.regularizers.auxiliary import TOWERS
from sweeps.errors import BadKey
from sweeps.records import Axis
from sweeps.spec.paths import Paths

# A sweep's own folder, its model folder, and an exported model.
_PLACES = ("model", ".", "artifacts/model")
_KEY = "tie_to"


def load_references(
    axes: Mapping[str, Axis], paths: Paths, slots: Callable[[], list[Slot]]
) -> dict[str, bytes]:
    """Read each model's weights, and check that they fit the sweep's first network."""
    names = [str(name) for name in axes.get(_KEY, Axis()).values if name not in (None, TOWERS)]
    return {name: _load(name, Layout(slots()).weights[0], paths) for name in names}


def _load(name: str, first: Slot, paths: Paths) -> bytes:
    files = (paths.find(name) / place / "weights.safetensors" for place in _PLACES)
    file = next(filter(Path.is_file, files), None)
    if file is None:
        raise BadKey(
            f"params.{_KEY}",
            f"{name!r} holds no saved model. Give a folder written by `regsweep export`, a "
            f"finished sweep's folder, or {TOWERS}.",
        )
    saved = file.read_bytes()
    try:
        tensors = safetensors.torch.load(saved)
    except safetensors.SafetensorError as error:
        raise BadKey(f"params.{_KEY}", f"{file} is damaged ({error}). Export it again.") from None
    theirs = tuple(tensors[first.name].shape[1:]) if first.name in tensors else None
    if theirs != first.shape:
        raise BadKey(
            f"params.{_KEY}",
            f"the first layer of {name!r} has the shape {theirs}, and this sweep's has "
            f"{first.shape}. Use the same model, inputs and width.",
        )
    return saved
