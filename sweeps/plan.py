"""Everything that is settled before a sweep starts. All bad input is refused here."""

import itertools
import math
from dataclasses import dataclass

from regmodels.catalogue import NETWORKS, unmet_by_model
from regmodels.settings import Problem
from sweeps import limits
from sweeps.analysis.metrics import ATTACKED, METRICS
from sweeps.data.dataset import Dataset, load_dataset
from sweeps.data.references import load_references
from sweeps.data.sources import locate
from sweeps.errors import BadInput, BadKey, listing
from sweeps.execution.resources import Workers, local_workers
from sweeps.records import Axis, Direction, Task
from sweeps.search.arms import arm_spaces
from sweeps.spec import defaults
from sweeps.spec.params import resolve
from sweeps.spec.request import Request
from sweeps.spec.schema import SearchSpec, SweepSpec
from sweeps.spec.space import Space

_DEFAULT_ATTACK = 0.1


@dataclass(frozen=True)
class Plan:
    spec: SweepSpec
    dataset: Dataset
    problem: Problem
    axes: dict[str, Axis]
    arms: dict[str, Space]
    direction: Direction
    attack: float | None
    references: dict[str, bytes]
    workers: Workers | None  # None on a cluster, which is asked once it has been joined

    @property
    def seeds(self) -> int:
        """Fresh seeds for each arm's winner. 0 if there is nothing to compare."""
        return self.spec.compare.seeds if self.spec.compare and len(self.arms) > 1 else 0

    @property
    def trials(self) -> dict[str, float]:
        """How many trials each arm runs, at most. Infinite if only a time limit ends it."""
        budget = self.spec.search.budget or math.inf
        return {arm: min(budget, space.size) for arm, space in self.arms.items()}


def make_plan(
    request: Request, recorded: dict[str, Axis] | None = None, on_cluster: bool = False
) -> Plan:
    """A sweep that resumes keeps its `recorded` axes, whatever the defaults have become."""
    spec = request.spec
    with request.origin.named_in_errors():
        workers = None if on_cluster else local_workers(spec.resources)
        dataset = load_dataset(spec.data, locate(spec.data, request.paths), spec.seed, spec.splits)
        problem = _problem(spec, dataset)
        axes = recorded or _axes(spec, problem, len(dataset.main.train.y))
        arms = arm_spaces(axes, spec.compare)
        if spec.splits > 1 and len(arms) == 1:
            raise BadKey(
                "compare.splits", "no method is swept, so there is no comparison to repeat."
            )
        if spec.search.sampler == "grid":
            _check_grid(Space(axes))
        return Plan(
            spec=spec,
            dataset=dataset,
            problem=problem,
            axes=axes,
            arms=arms,
            direction=_direction(spec.search, dataset.summary.task),
            attack=_attack(spec.search, problem, axes),
            references=load_references(axes, problem, request.paths),
            workers=workers,
        )


def check_without_data(request: Request) -> None:
    """Refuse params that no data could make valid."""
    spec, faults = request.spec, []
    for classes, shape in itertools.product((2, 0), ((1, 8, 8), (8,))):
        try:
            with request.origin.named_in_errors():
                axes = _axes(spec, Problem(spec.model, classes, shape, auxiliary=True), 1)
                if spec.search.sampler == "grid":
                    _check_grid(Space(axes))
            return
        except BadInput as error:
            faults.append(error)
    raise faults[0]


def _problem(spec: SweepSpec, dataset: Dataset) -> Problem:
    classes, shape = len(dataset.summary.classes or ()), dataset.summary.input_shape
    problem = Problem(spec.model, classes, shape, bool(dataset.main.auxiliary_classes))
    if lacking := unmet_by_model(problem):
        raise BadKey(
            "model", f"{spec.model!r} needs {lacking}. If each row is an image, set data.shape."
        )
    return problem


def _axes(spec: SweepSpec, problem: Problem, train_rows: int) -> dict[str, Axis]:
    swept = defaults.headline(problem) if spec.params is None else {}
    written = {**(spec.params or {}), **spec.overrides}
    return resolve(problem, written, defaults.implied(problem, train_rows) | swept)


def _attack(search: SearchSpec, problem: Problem, axes: dict[str, Axis]) -> float | None:
    """The radius to score under: the one given, else the one radius that is trained against."""
    asked = search.attack or search.metric == ATTACKED
    if not problem.classes or problem.model not in NETWORKS:
        if asked:
            raise BadKey("search.attack", "an attack needs a network that classifies. Remove it.")
        return None
    trained = axes.get("adversarial")
    radii = [x for x in trained.values if x] if trained and trained.low is None else []
    if not asked and not trained:
        return None
    return search.attack or (float(radii[0]) if len(radii) == 1 else _DEFAULT_ATTACK)


def _check_grid(space: Space) -> None:
    for key, axis in space.varied.items():
        if axis.low is not None and not axis.integer:
            raise BadKey(
                f"params.{key}",
                f"a grid cannot cover the range {axis.low:g} to {axis.high:g}. "
                "List its values, or set search.sampler to tpe, qmc or random.",
            )
    if space.size > limits.GRID_POINTS:
        raise BadKey(
            "params",
            f"the grid has {space.size:,.0f} points, and the limit is {limits.GRID_POINTS:,}. "
            "List fewer values, or set search.sampler to tpe, qmc or random.",
        )


def _direction(search: SearchSpec, task: Task) -> Direction:
    if search.metric not in METRICS[task]:
        raise BadKey(
            "search.metric",
            f"{search.metric!r} is not a metric for {task}. Use one of {listing(METRICS[task])}.",
        )
    direction = METRICS[task][search.metric].direction
    if search.direction not in (None, direction):
        raise BadKey(
            "search.direction",
            f"{search.direction!r} would seek the worst {search.metric}. Remove the key.",
        )
    return direction
