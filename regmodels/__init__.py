"""Train many regularized networks as one. Needs only torch and numpy.

The names in `__all__` are public; every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regmodels.data import Data, Rows
    from regmodels.ensemble import restore
    from regmodels.fitting import Fit, fit
    from regmodels.models.user import UserModel
    from regmodels.recipe import Recipe
    from regmodels.training.assembly import History

__all__ = ["Data", "Fit", "History", "Recipe", "Rows", "UserModel", "fit", "restore"]

_MODULES = {
    "Data": "data",
    "Fit": "fitting",
    "History": "training.assembly",
    "Recipe": "recipe",
    "Rows": "data",
    "UserModel": "models.user",
    "fit": "fitting",
    "restore": "ensemble",
}


def __getattr__(name: str) -> object:
    """Import each public name at its first use, so that importing the package loads no torch."""
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
