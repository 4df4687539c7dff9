"""Every regularizer that acts through hooks, in the order in which they apply."""

from regmodels.regularizers import dropout, weights
from regmodels.regularizers.base import Regularizer

REGULARIZERS: tuple[type[Regularizer], ...] = (
    weights.WeightDecay,
    dropout.Dropout,
    dropout.InputDropout,
)
