"""This module exports a kept model for MLflow's pyfunc, with its own code and no pickle."""

import importlib.metadata
import importlib.util
import logging
import tempfile
import warnings
import zlib
from pathlib import Path
from typing import Literal

import numpy as np
from mlflow import MlflowClient, pyfunc
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

from sweeps.data.collated import Collated
from sweeps.data.interfaces import Encoder
from sweeps.model.card import Card
from sweeps.model.carrying import copy_for_others, without_folders
from sweeps.model.files import CARD_FILE, WEIGHTS_FILE, stored_copy
from sweeps.tracking.vendoring import vendor
from sweeps.usercode.dependencies import libraries

_REQUIREMENTS = (
    "fsspec",
    "iso4217",
    "mlflow",
    "numpy",
    "pandas",
    "pillow",
    "pyarrow",
    "pydantic",
    "safetensors",
    "scipy",
    "torch",
)
SCRIPT = Path(__file__).with_name("pyfunc.py")
_TYPES = {str: "string", int: "long", float: "double", bool: "boolean"}


def export_model(model: Path, destination: Path) -> None:
    """Export a sweep's `model` folder to `destination`, which must be absent or empty."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    with (
        warnings.catch_warnings(action="ignore"),
        # Beside the destination, the retry of a killed export finds and removes it.
        tempfile.TemporaryDirectory(dir=destination.absolute().parent) as scratch,
    ):
        script, package = vendor(SCRIPT, Path(scratch))
        copy = Path(scratch, "model")
        card = copy_for_others(model, copy)
        (copy / CARD_FILE).write_text(_without_paths(card).model_dump_json(indent=1), "utf-8")
        pyfunc.save_model(
            str(destination),
            python_model=str(script),
            artifacts={"model": str(copy)},
            code_paths=[str(package)],
            signature=_signature(card),
            # A build tag such as +cpu would not install elsewhere.
            pip_requirements=[
                f"{name}=={importlib.metadata.version(name).split('+')[0]}"
                for name in sorted({*_REQUIREMENTS, *_libraries(card, copy)})
            ],
        )
    # MLflow records where it took the files from.
    described = destination / "MLmodel"
    described.write_text(described.read_text("utf-8").replace(f"{scratch}/", ""), "utf-8")


def _libraries(card: Card, model: Path) -> set[str]:
    """Name the libraries that the stored code imports, with the modules that the model carries."""
    if not card.code:
        return set()
    sources = dict(card.code.files)
    for name, file in card.code.needs.files.items():
        if name.endswith(".py") and not file.stays:
            sources[name] = importlib.util.decode_source(stored_copy(model, name).read_bytes())
    return libraries(card.code.model_copy(update={"files": sources}))


def _without_paths(card: Card) -> Card:
    """Leave out the folders of this machine. The model's own folder has all that it opens."""
    params = {k: Path(str(x)).name if k == "tie_to" and x else x for k, x in card.params.items()}
    code = card.code and without_folders(card.code)
    return card.model_copy(update={"params": params, "code": code})


def publish_model(client: MlflowClient, run_id: str, model: Path, register_as: str | None) -> None:
    """Log the model on the sweep's run, and register it once for each model that it has been."""
    with tempfile.TemporaryDirectory() as exported:
        export_model(model, Path(exported))
        client.log_artifacts(run_id, exported, "model")
        if register_as is None:
            return
        # An extended sweep replaces `model`, and a registered version must not change.
        card = Card.load(model)
        path = f"registered/trial-{card.trial}"
        if card.blend:
            path += f"-blend-{zlib.crc32((model / WEIGHTS_FILE).read_bytes()):08x}"
        source = f"{client.get_run(run_id).info.artifact_uri}/{path}"
        versions = client.search_model_versions(f"run_id = '{run_id}'")
        if (register_as, source) not in {(version.name, version.source) for version in versions}:
            client.log_artifacts(run_id, exported, path)
            try:
                client.create_registered_model(register_as)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            client.create_model_version(register_as, source, run_id)


def _signature(card: Card) -> ModelSignature | Literal[False]:
    if isinstance(card.features, Collated):
        return False
    outputs = [ColSpec(_TYPES[kind], name) for name, kind in card.target.output_types.items()]
    return ModelSignature(_input_schema(card.features), Schema(outputs))


def _input_schema(encoder: Encoder) -> Schema:
    if encoder.array_layout:
        dtype, shape = encoder.array_layout
        return Schema([TensorSpec(np.dtype(dtype), (-1, *shape))])
    # MLflow refuses whole numbers in a column of doubles, and gaps in a column of integers, and
    # raw rows have both. So any type may come in, and the model checks each cell itself.
    return Schema([ColSpec(AnyType(), name) for name in encoder.column_names])
