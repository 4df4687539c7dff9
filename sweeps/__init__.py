"""Regularization sweeps on Ray Tune, searched by Optuna and tracked in MLflow.

The names in `__all__` are public; every submodule is internal.
"""

from sweeps.api import load, run
from sweeps.errors import BadInput, SweepFailed
from sweeps.result import Result

__all__ = ["BadInput", "Result", "SweepFailed", "load", "run"]
