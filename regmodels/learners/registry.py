"""Says which kind of model each learner leaves. These names are stored with a kept model."""

from regmodels.learners.linear import Linear
from regmodels.learners.trees import BoostedTrees, Forest

LINEAR = "linear model"
BOOSTING = "gradient boosting"
FOREST = "extremely randomized trees"

Learned = Linear | BoostedTrees | Forest

MODELS: dict[str, type[Learned]] = {LINEAR: Linear, BOOSTING: BoostedTrees, FOREST: Forest}
