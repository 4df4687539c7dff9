"""This module changes settings of the whole process, such as its environment variables."""

import contextlib
import gc
import getpass
import importlib.util
import os
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path

from sweeps.errors import BadInput

# MLflow reads these on import. Without them it reports usage and fetches a model catalogue.
PRIVATE_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}

# Without it, each Python process has its own order for a set of words.
HASH_SEED = {"PYTHONHASHSEED": "0"}


@contextlib.contextmanager
def variables(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set environment variables within the block, or remove those that are None."""
    before = {name: os.environ.get(name) for name in values}
    _set_variables(values)
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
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


def user_name() -> str:
    """Return the name under which this person's sweeps are known to a cluster and to MLflow."""
    return os.environ.get("REGSWEEP_USER") or getpass.getuser()


def check_platform() -> None:
    """Raise BadInput on a system where the workers cannot run, or PyTorch has no build."""
    system = platform.system()
    machine = platform.machine()
    if system != "Linux" and (system, machine) != ("Darwin", "arm64"):
        advice = {
            "Windows": "Install it inside WSL 2.",
            "Darwin": "PyTorch has no build for Intel Macs, or for a Python under Rosetta.",
        }
        raise BadInput(
            f"regsweep runs on Linux, and on macOS with Apple silicon. This is {system} on "
            f"{machine}. {advice.get(system, 'Use a Linux machine or container.')}"
        )


def own_packages() -> list[Path]:
    """Return the folders of `sweeps` and `regmodels`, without importing torch."""
    found = map(importlib.util.find_spec, ("sweeps", "regmodels"))
    return [Path(spec.origin).parent for spec in found if spec and spec.origin]
