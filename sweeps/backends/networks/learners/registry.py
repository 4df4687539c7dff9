"""Lists the learners by their names. A budget with room for only some takes the first."""

from typing import Any

from regmodels.learners.registry import BOOSTING, FOREST, LINEAR
from sweeps.backends.networks.learners.base import Learner
from sweeps.backends.networks.learners.boosting import BoostingLearner
from sweeps.backends.networks.learners.forest import ForestLearner
from sweeps.backends.networks.learners.linear import LinearLearner

LEARNERS: dict[str, Learner[Any]] = {
    BOOSTING: BoostingLearner(),
    FOREST: ForestLearner(),
    LINEAR: LinearLearner(),
}
