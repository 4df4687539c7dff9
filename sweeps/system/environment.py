"""Settings of a whole process. Environment variables are the only switches for much of Ray."""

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
    """Set these for the length of the block, and leave the caller's environment as it was."""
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
    """For our own processes: importing torch, Ray or MLflow makes millions of lasting objects."""
    gc.set_threshold(200_000)


def own_packages() -> list[Path]:
    """The folders of this project's code, found without importing torch."""
    found = map(importlib.util.find_spec, ("sweeps", "regmodels"))
    return [Path(spec.origin).parent for spec in found if spec and spec.origin]
