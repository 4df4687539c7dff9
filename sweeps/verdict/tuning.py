"""Fits scikit-learn's linear models and gradient boosting, and tunes them on validation rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from regmodels.tasks.base import Floats
from sweeps.verdict.scores import Truth

# A learner gives this to a class that its training rows lack.
LEAST_PROBABILITY = 1e-7
_PENALTIES = (100.0, 10.0, 1.0, 0.1)


@dataclass(frozen=True)
class Sample:
    x: NDArray[np.floating]
    truth: Truth

    @property
    def weights(self) -> Floats:
        """How much each row counts. The mean is 1."""
        return self.truth.shares * len(self.x)

    def take(self, rows: NDArray[Any]) -> "Sample":
        truth = self.truth
        weights = None if truth.weights is None else truth.weights[rows]
        return Sample(self.x[rows], Truth(truth.task, truth.y[rows], weights=weights))

    def columns(self) -> list["Column"]:
        y = self.truth.y
        return [Column(self.x, column, self.weights) for column in y.reshape(len(y), -1).T]


@dataclass(frozen=True)
class Column:
    """Inputs with one column of targets. Whole numbers are classes."""

    x: NDArray[np.floating]
    y: NDArray[Any]
    weights: Floats

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind == "i"

    @property
    def has_one_class(self) -> bool:
        return self.has_classes and bool(np.ptp(self.y) == 0)

    def fit(self, learner: Any, **more: Any) -> Any:
        # Boosting takes far longer to bin rows that have weights, even equal ones.
        weights = self.weights if np.ptp(self.weights) > 0 else None
        return learner.fit(self.x, self.y, sample_weight=weights, **more)

    def known_to(self, train: "Column") -> "Column":
        """Keep the rows of the classes that `train` has. If there are none, return `train`."""
        known = np.isin(self.y, train.y) if train.has_classes else np.s_[:]
        if not self.weights[known].any():
            return train
        return Column(self.x[known], self.y[known], self.weights[known])


def tuned_linear(train: Column, validation: Column) -> Any:
    """Fit a logistic or ridge regression, with the penalty that suits the validation rows."""

    def error(learner: Any) -> float:
        if not train.has_classes:
            return validation.weights @ (learner.predict(validation.x) - validation.y) ** 2
        places = np.arange(len(validation.y)), learner.classes_.searchsorted(validation.y)
        return -validation.weights @ learner.predict_log_proba(validation.x)[places]

    learners = (LogisticRegression(C=1 / x) if train.has_classes else Ridge(x) for x in _PENALTIES)
    return min(map(train.fit, learners), key=error)


def tuned_boosting(train: Column, validation: Column, **settings: Any) -> Any:
    """Fit gradient boosting, and set its `max_iter` to the best round on the validation rows."""
    kind = HistGradientBoostingClassifier if train.has_classes else HistGradientBoostingRegressor
    learner = kind(early_stopping=True, **settings)
    train.fit(learner, X_val=validation.x, y_val=validation.y, sample_weight_val=validation.weights)
    # Stopping keeps the trees after the best. Predictions and a refit leave them out.
    best = max(int(np.argmax(learner.validation_score_)), 1)
    return learner.set_params(max_iter=best, early_stopping=False)
