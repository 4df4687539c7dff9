"""Says which scores can be computed from the predictions of a script or a function, and how."""

import re
from dataclasses import dataclass, replace

from regmodels.tasks import Classification, Regression, Task
from regmodels.tasks.base import Floats, Metric, Targets, weighted_sum
from sweeps.records import VALUE, Computed, Part

PREFIXES: dict[Part, str] = {"validation": "val_", "test": "test_"}
_VALIDATION = {"dev", "eval", "val", "valid", "validation"}
_NEUTRAL = {"", "avg", "epoch", "final", "mean", "score", "test", *_VALIDATION}
# The names that scripts give to each metric of the tasks.
_SPELLINGS = {
    "loss": ("loss", "ce", "cross_entropy", "log_loss", "logloss", "mse", "nll", VALUE),
    "accuracy": ("acc", "acc1", "accuracy", "top1", "top1_acc", "top1_accuracy"),
    "balanced_accuracy": ("balanced_acc", "balanced_accuracy"),
    "auc": ("auc", "auroc", "roc_auc"),
    "ece": ("ece",),
    "rmse": ("rmse",),
    "mae": ("mae",),
    "r2": ("r2",),
}


@dataclass(frozen=True)
class _PlainRegression(Regression):
    """Its loss is the whole squared error, as scripts report it."""

    @property
    def metrics(self) -> dict[str, Metric]:
        metrics = super().metrics
        return metrics | {"loss": replace(metrics["loss"], compute=_squared_error)}


def _squared_error(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    return weighted_sum(weights, (predictions[:, 0] - y) ** 2)


def task_of(classes: int) -> Task:
    return Classification(classes) if classes else _PlainRegression()


def computed_as(name: str) -> Computed | None:
    """Tell from a name such as `val/acc` which rows and which metric it means."""
    words = re.split(r"[\W_]+", name.lower())
    rest = "_".join(word for word in words if word not in _NEUTRAL)
    for metric, spellings in _SPELLINGS.items():
        if rest in spellings:
            return Computed(part="test" if "test" in words else "validation", metric=metric)
    return None


def names_its_rows(name: str) -> bool:
    """A bare name such as `loss` is often that of the training rows."""
    return not {"test", *_VALIDATION}.isdisjoint(re.split(r"[\W_]+", name.lower()))
