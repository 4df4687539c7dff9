"""This module changes settings of the whole process, such as its environment variables."""

import contextlib
import gc
import importlib.util
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

# MLflow reads these on import. Without them it reports usage and fetches a model catalogue.
PRIVATE_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@contextlib.contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables within the block, and restore their old values afterwards."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def collect_rarely() -> None:
    """Run the garbage collector less often. Call this only in regsweep's own processes.

    Importing torch, Ray or MLflow makes millions of long-lived objects, which it would keep
    scanning.
    """
    gc.set_threshold(200_000)


def own_packages() -> list[Path]:
    """Return the folders of `sweeps` and `regmodels`, without importing torch."""
    found = map(importlib.util.find_spec, ("sweeps", "regmodels"))
    return [Path(spec.origin).parent for spec in found if spec and spec.origin]
