"""Regularization sweeps on Ray Tune, searched by Optuna and tracked in MLflow.

The names in `__all__` are public; every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING

# The two packages are imported together, so that a later change of `sys.path` cannot part them.
import regmodels  # noqa: F401
from sweeps.errors import BadInput, DataWarning, SweepFailed

if TYPE_CHECKING:
    from sweeps.api import Result, load, run

__version__ = "0.2.0"
__all__ = ["BadInput", "DataWarning", "Result", "SweepFailed", "load", "run"]


def __getattr__(name: str) -> object:
    """Workers and exported models import this package, and need none of the driver."""
    if name in __all__:
        return getattr(importlib.import_module("sweeps.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
