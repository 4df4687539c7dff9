"""This module writes an export so that it appears whole or not at all."""

import os
from pathlib import Path

from sweeps.api.writing.guard import refuse_inputs
from sweeps.errors import BadInput
from sweeps.ledger.home import Home
from sweeps.ledger.outputs import OwnOutputs
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.system.staging import remove_abandoned, staged_in


def export(model: Path, path: Path, format: str, home: Home) -> list[str]:
    """Export a sweep's `model` as the folder `path`, which must be absent or empty.

    For ONNX, a path that ends in .onnx names a new file, whose description is put beside it.
    Return the ways in which the export predicts otherwise than the model, if there are any.
    """
    is_file = format == "onnx" and path.suffix == ".onnx"
    folder = Path(os.path.realpath(path.parent if is_file else path))
    outputs = [path, path.with_suffix(".json")] if is_file else [path]
    graph = path.name if is_file else "model.onnx"
    # A killed export has left its stage in whichever of these folders existed then.
    for place in (folder, *folder.parents):
        remove_abandoned(place)
    for output in outputs:
        refuse_inputs(output, home)
        is_taken = os.path.lexists(output) if is_file else _is_filled(folder)
        if is_taken:
            raise BadInput(f"{output} exists and is left as it is. Export to a new folder.")
    is_replaceable = not is_file and _is_replaceable(folder)
    caveats = []
    with staged_in(_writable_start(folder.parent if is_replaceable else folder)) as stage:
        if format == "onnx":
            _write_onnx(model, stage.output / graph)
        elif format == "torch":
            caveats = _write_torch(model, stage.output)
        else:
            _write_mlflow(model, stage.output)
        if is_replaceable:
            stage.move_to(folder)
        else:
            stage.move_each_into(
                folder, last=["MLmodel", "model.json" if format == "torch" else graph]
            )
    for output in outputs:
        OwnOutputs(home).note(output)
    return caveats


def _write_onnx(model: Path, file: Path) -> None:
    from sweeps.model.onnx.export import export_onnx

    export_onnx(model, file)


def _write_torch(model: Path, folder: Path) -> list[str]:
    from sweeps.model.torch_export.export import export_torch

    return export_torch(model, folder)


def _write_mlflow(model: Path, folder: Path) -> None:
    with variables(PRIVATE_MLFLOW):
        from sweeps.tracking.export import export_model

        export_model(model, folder)


def _is_filled(folder: Path) -> bool:
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))


def _is_replaceable(folder: Path) -> bool:
    if not folder.exists():
        return True
    # A volume cannot be replaced, and a shell would be left behind in the old working folder.
    if folder.is_mount() or folder.samefile(Path()):
        return False
    return os.access(folder.parent, os.W_OK)


def _writable_start(folder: Path) -> Path:
    """Return this folder, or the nearest above it that exists."""
    nearest = next(filter(Path.exists, (folder, *folder.parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BadInput(f"{nearest} is not a folder that can be written to. Export elsewhere.")
    return nearest
