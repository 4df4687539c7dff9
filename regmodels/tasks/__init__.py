"""What a network is asked to predict. Each task is one file."""

from regmodels.tasks.base import Metric, Task
from regmodels.tasks.classification import Classification
from regmodels.tasks.regression import Regression

__all__ = ["Classification", "Metric", "Regression", "Task", "task_of"]


def task_of(classes: int) -> Task:
    """Return the task that the public argument `classes` stands for, where 0 is a regression."""
    return Classification(classes) if classes else Regression()
