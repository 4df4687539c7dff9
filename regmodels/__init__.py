"""Train many regularized networks as one. Needs only torch and numpy.

The names in `__all__` are public; every submodule is internal.
"""

from regmodels.data import Data, Rows
from regmodels.ensemble import restore
from regmodels.fitting import Fit, fit
from regmodels.models.user import UserModel
from regmodels.recipe import Recipe
from regmodels.training.assembly import History

__all__ = ["Data", "Fit", "History", "Recipe", "Rows", "UserModel", "fit", "restore"]
