"""Writes an export so that it appears whole or not at all."""

import os
from pathlib import Path

from sweeps.api.writing.guard import refuse_inputs
from sweeps.errors import BadInput
from sweeps.ledger.home import Home
from sweeps.ledger.outputs import OwnOutputs
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.system.staging import remove_abandoned, staged_in

_ONNX_FILE = "model.onnx"


def export_folder(model: Path, path: Path, format: str, home: Home) -> None:
    """Export a sweep's `model` as the folder `path`, which must be absent or empty."""
    folder = Path(os.path.realpath(path))
    refuse_inputs(path, home)
    _tidy_up(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise _taken(path)
    is_replaceable = _is_replaceable(folder)
    with staged_in(_writable_start(folder.parent if is_replaceable else folder)) as stage:
        if format == "onnx":
            _write_onnx(model, stage.output / _ONNX_FILE)
        else:
            _write_mlflow(model, stage.output)
        if is_replaceable:
            stage.move_to(folder)
        else:
            stage.move_each_into(folder, last=["MLmodel", _ONNX_FILE])
    OwnOutputs(home).note(folder)


def export_onnx_file(model: Path, path: Path, home: Home) -> None:
    """Export a sweep's `model` as the new file `path`, with its description beside it."""
    folder = Path(os.path.realpath(path.parent))
    files = [path, path.with_suffix(".json")]
    for file in files:
        refuse_inputs(file, home)
    _tidy_up(folder)
    for file in filter(os.path.lexists, files):
        raise _taken(file)
    with staged_in(_writable_start(folder)) as stage:
        _write_onnx(model, stage.output / path.name)
        stage.move_each_into(folder, last=[path.name])
    for file in files:
        OwnOutputs(home).note(file)


def _write_onnx(model: Path, file: Path) -> None:
    from sweeps.model.onnx.export import export_onnx

    export_onnx(model, file)


def _write_mlflow(model: Path, folder: Path) -> None:
    with variables(PRIVATE_MLFLOW):
        from sweeps.tracking.export import export_model

        export_model(model, folder)


def _tidy_up(folder: Path) -> None:
    """A killed export has left its stage in whichever of these folders existed then."""
    for place in (folder, *folder.parents):
        remove_abandoned(place)


def _is_replaceable(folder: Path) -> bool:
    """A volume cannot be replaced, and a shell would be left behind in the old working folder."""
    if not folder.exists():
        return True
    if folder.is_mount() or folder.samefile(Path()):
        return False
    return os.access(folder.parent, os.W_OK)


def _writable_start(folder: Path) -> Path:
    """Return this folder, or the nearest above it that exists."""
    nearest = next(filter(Path.exists, (folder, *folder.parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BadInput(f"{nearest} is not a folder that can be written to. Export elsewhere.")
    return nearest


def _taken(path: Path) -> BadInput:
    return BadInput(f"{path} exists and is left as it is. Export to a new folder.")
