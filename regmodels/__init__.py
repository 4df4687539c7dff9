"""Train many regularized networks as one. Needs only torch and numpy.

The names in `__all__` are public; every submodule is internal.
"""

from regmodels.data import Data, Rows
from regmodels.ensemble import Ensemble
from regmodels.fitting import Fit, History, Recipe, fit

__all__ = ["Data", "Ensemble", "Fit", "History", "Recipe", "Rows", "fit"]
