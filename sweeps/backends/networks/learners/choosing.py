"""Decides which learners a blend is offered, and estimates their time."""

from collections.abc import Mapping, Sequence

from regmodels.settings import TABLE, Problem
from sweeps.backends.networks.learners.base import Size
from sweeps.backends.networks.learners.registry import LEARNERS
from sweeps.records import BLEND_FOLDS, READOUTS, Axis
from sweeps.records.spec import SweepSpec
from sweeps.spec.space import setting_of

# About two in three learners are chosen, and are fitted again on a quarter more rows.
_FITS = BLEND_FOLDS * (1 + 1.25 * 2 / 3)


def offered_learners(
    spec: SweepSpec, problem: Problem, axes: Mapping[str, Axis], rows: int, attack: float | None
) -> list[str]:
    """Name the learners that suit the table, unless the sweep asks for what only a network is."""
    is_default_table = spec.params is None and problem.model == "mlp" and TABLE.holds(problem)
    # An attack follows the model's gradient, and trees have none.
    if not is_default_table or attack or _binds_the_model(axes):
        return []
    size = _size(problem, rows)
    return [name for name, learner in LEARNERS.items() if learner.suits(size)]


def learner_seconds(names: Sequence[str], problem: Problem, rows: int) -> float:
    """Estimate how long these learners take on one core, over all folds and both rounds."""
    return _FITS * sum(LEARNERS[name].seconds(_size(problem, rows)) for name in names)


def _binds_the_model(axes: Mapping[str, Axis]) -> bool:
    """Say whether the user has asked for a method that a learner would undo.

    That is one which is fixed at a value other than off, or class weights. Those give up some loss
    on purpose, and a blend is chosen by its loss. Stopping early and ensembles bind nothing, since
    the folds do both.
    """
    for key, axis in axes.items():
        setting = setting_of(key, axis)
        if not setting.has_off or key in READOUTS:
            continue
        may_be_on = axis.low is not None or axis.values != (setting.default,)
        if may_be_on and (key == "class_weight" or not axis.swept):
            return True
    return False


def _size(problem: Problem, rows: int) -> Size:
    return Size(rows, problem.input_shape[0], problem.outputs, problem.classes)
