"""Everything that is settled before a sweep starts. All bad input is refused here."""

import math
from dataclasses import dataclass

from sweeps.analysis.metrics import METRICS
from sweeps.data.dataset import Dataset, load_dataset
from sweeps.data.sources import locate
from sweeps.errors import BadKey, listing
from sweeps.execution.resources import Workers, local_workers
from sweeps.records import Axis, Direction, Task
from sweeps.search.arms import arm_spaces
from sweeps.spec import defaults
from sweeps.spec.params import resolve
from sweeps.spec.request import Request
from sweeps.spec.schema import SearchSpec, SweepSpec
from sweeps.spec.space import MAX_GRID_POINTS, Space


@dataclass(frozen=True)
class Plan:
    spec: SweepSpec
    dataset: Dataset
    axes: dict[str, Axis]
    arms: dict[str, Space]
    direction: Direction
    workers: Workers

    @property
    def seeds(self) -> int:
        """Fresh seeds for each arm's winner. 0 if there is nothing to compare."""
        return self.spec.compare.seeds if self.spec.compare and len(self.arms) > 1 else 0

    @property
    def trials(self) -> dict[str, int]:
        """How many trials each arm runs, at most."""
        budget = self.spec.search.budget or math.inf
        return {arm: int(min(budget, space.size)) for arm, space in self.arms.items()}


def make_plan(request: Request, recorded: dict[str, Axis] | None = None) -> Plan:
    """A sweep that resumes keeps its `recorded` axes, whatever the defaults have become."""
    spec = request.spec
    with request.origin.named_in_errors():
        workers = local_workers(spec.resources)
        dataset = load_dataset(spec.data, locate(spec.data, request.folder), spec.seed)
        axes = recorded or _axes(spec, len(dataset.train.y))
        if spec.search.sampler == "grid":
            _check_grid(Space(axes))
        direction = _direction(spec.search, dataset.target.task)
        return Plan(spec, dataset, axes, arm_spaces(axes, spec.compare), direction, workers)


def _axes(spec: SweepSpec, train_rows: int) -> dict[str, Axis]:
    implied = defaults.sized(train_rows) | (defaults.headline() if spec.params is None else {})
    return resolve({**(spec.params or {}), **spec.overrides}, implied)


def _check_grid(space: Space) -> None:
    for key, axis in space.varied.items():
        if axis.low is not None and not axis.integer:
            raise BadKey(
                f"params.{key}",
                f"a grid cannot cover the range {axis.low:g} to {axis.high:g}. "
                "List its values, or set search.sampler to tpe, qmc or random.",
            )
    if space.size > MAX_GRID_POINTS:
        raise BadKey(
            "params",
            f"the grid has {space.size:,.0f} points, and the limit is {MAX_GRID_POINTS:,}. "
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
