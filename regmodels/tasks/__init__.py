"""What a network is asked to predict. Each task is one file."""

from regmodels.tasks.base import Metric, Task
from regmodels.tasks.classification import Classification
from regmodels.tasks.regression import Regression

__all__ = ["Classification", "Metric", "Regression", "Task", "resolve_task", "task_of"]


def task_of(classes: int) -> Task:
    """Return the task that the public argument `classes` stands for, where 0 is a regression."""
    return Classification(classes) if classes else Regression()


def resolve_task(classes: int, task: Task | None) -> Task:
    """Return `task`, which must agree with `classes`, or else the task of `classes`."""
    if task is None:
        return task_of(classes)
    if task.classes != classes:
        raise ValueError(f"classes is {classes}, but the task {task.name} has {task.classes}")
    return task
