"""What a plan asks of the workers: what they all get, and how much fits one pack."""

from regmodels import Recipe
from regmodels.architecture import network_of
from regmodels.catalogue import NETWORKS
from regmodels.recipe import member_bytes
from sweeps.analysis.metrics import Truth
from sweeps.backends.function.worker import FunctionWorkload
from sweeps.backends.networks.worker import Arrays, Workload
from sweeps.data.encoding import Encoded
from sweeps.driver.plan import Plan, Training
from sweeps.executors.resources import Size, pack_capacity


def workload(plan: Plan, size: Size) -> Workload | FunctionWorkload:
    if (training := plan.training) is None:
        assert plan.code
        return FunctionWorkload(plan.code, plan.goals, plan.spec.search.trial_timeout, size)
    return Workload(
        model=training.problem.model,
        code=plan.code,
        layers=plan.spec.layers or (),
        goals=plan.goals,
        attack=training.attack,
        classes=training.problem.classes,
        auxiliary_classes=training.dataset.main.auxiliary_classes,
        splits=[_arrays(split, bool(training.attack)) for split in training.dataset.splits],
        references=training.references,
        size=size,
    )


def capacity(plan: Plan, pack_bytes: int, recipe: Recipe) -> int:
    """Members in a pack of recipes like this one."""
    each = _member_bytes(plan.training, recipe) if plan.training else None
    members = plan.spec.resources.pack_size or (pack_capacity(pack_bytes, each) if each else 1)
    return max(members // ((plan.spec.data and plan.spec.data.folds) or 1), 1)


def _member_bytes(training: Training, recipe: Recipe) -> int | None:
    """None where nothing is stacked."""
    if training.module:
        return training.module.member_bytes
    if (problem := training.problem).model not in NETWORKS:
        return None
    shape = problem.input_shape, problem.classes or 1
    return member_bytes(network_of(problem.model, recipe.params, *shape), recipe.params, *shape)


def _arrays(split: Encoded, attacked: bool) -> Arrays:
    train, validation = (
        tuple(x for x in vars(part).values() if x is not None)
        for part in (split.train, split.validation)
    )
    truth = Truth(split.target.task, split.validation.y, split.target.scale)
    test_y = split.test.y if attacked else None
    folds = [_arrays(fold, attacked) for fold in split.folds]
    return Arrays(train, validation, truth, split.unlabelled, split.test.x, test_y, folds)
