"""Everything that is settled before a sweep starts. All bad input is refused here."""

import hashlib
import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from regmodels.catalogue import MODULE, unmet_by_model
from regmodels.models.neighbours import Neighbours
from regmodels.settings import Problem
from sweeps.analysis.goals import goals_of
from sweeps.analysis.metrics import ATTACKED
from sweeps.backends.function.process import check_function
from sweeps.backends.networks.module_check import Probed, probe
from sweeps.backends.networks.references import load_references
from sweeps.data.dataset import Dataset, load_dataset
from sweeps.data.reading.sources import locate
from sweeps.errors import BadInput, BadKey, listing
from sweeps.executors.resources import Workers, local_workers
from sweeps.ledger.home import Home, SweepFolder
from sweeps.ledger.snapshot import read_sweep
from sweeps.records import Axis, Code, Earlier, Goal, Header, Params
from sweeps.records.wording import counted
from sweeps.search.arms import arm_spaces
from sweeps.search.warm_start import earlier_trials
from sweeps.spec import defaults, limits
from sweeps.spec.params import first_points, resolve
from sweeps.spec.request import Request
from sweeps.spec.schema import DataSpec, SearchSpec, SweepSpec
from sweeps.spec.space import Space
from sweeps.usercode.bundle import code_of

_DEFAULT_ATTACK = 0.1


@dataclass(frozen=True)
class Training:
    """What regsweep's own loop trains on, and with."""

    dataset: Dataset
    problem: Problem
    attack: float | None
    references: dict[str, bytes]
    module: Probed | None  # the user's

    @property
    def reference_checksums(self) -> dict[str, str]:
        return {name: hashlib.sha256(saved).hexdigest() for name, saved in self.references.items()}


@dataclass(frozen=True)
class Plan:
    spec: SweepSpec
    training: Training | None  # None if the user's function does it
    code: Code | None
    axes: dict[str, Axis]
    arms: dict[str, Space]
    goals: list[Goal]
    first: list[Params]
    earlier: list[Earlier]
    notes: list[str]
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
    request: Request,
    home: Home | None = None,
    recorded: Header | None = None,
    on_cluster: bool = False,
) -> Plan:
    """A sweep that resumes keeps its `recorded` axes, whatever the defaults have become.

    Without a `home`, a warm start is left out.
    """
    spec = request.spec
    with request.origin.named_in_errors():
        workers = None if on_cluster else local_workers(spec.resources)
        code, training = code_of(request), None
        if spec.data:
            training, axes = _training(request, spec.data, code, recorded)
        else:
            axes = recorded.axes if recorded else _axes(spec, None, 0)
        arms = arm_spaces(axes, spec.compare)
        if spec.splits > 1 and len(arms) == 1:
            raise BadKey(
                "compare.splits", "no method is swept, so there is no comparison to repeat."
            )
        if spec.search.sampler == "grid":
            _check_grid(Space(axes))
        goals = goals_of(spec.search, training.dataset.summary.task if training else None)
        first = first_points(training.problem if training else None, spec.search.first or [], axes)
        notes = [*training.module.notes] if training and training.module else []
        earlier = recorded.earlier if recorded else []
        if home and spec.search.warm_start and not recorded:
            before = read_sweep(_earlier_sweep(home, spec.search.warm_start))
            earlier = earlier_trials(spec.search.warm_start, before.trials, goals, arms)
            notes += _on_warm_start(spec, training, before.header, earlier)
        if code and not training:
            check_function(code, spec.search.trial_timeout)
        return Plan(spec, training, code, axes, arms, goals, first, earlier, notes, workers)


def check_without_data(request: Request) -> None:
    """Refuse params that no data could make valid."""
    spec, faults = request.spec, []
    for classes, shape in itertools.product((2, 0), ((1, 8, 8), (8,))):
        try:
            with request.origin.named_in_errors():
                problem = Problem(_kind(spec), classes, shape, auxiliary=True)
                axes = _axes(spec, problem if spec.data else None, 1)
                if spec.search.sampler == "grid":
                    _check_grid(Space(axes))
            return
        except BadInput as error:
            faults.append(error)
    raise faults[0]


def _training(
    request: Request, data: DataSpec, code: Code | None, recorded: Header | None
) -> tuple[Training, dict[str, Axis]]:
    spec = request.spec
    dataset = load_dataset(data, locate(data, request.paths), spec.seed, spec.splits)
    classes, shape = len(dataset.summary.classes or ()), dataset.summary.input_shape
    problem = Problem(_kind(spec), classes, shape, bool(dataset.main.auxiliary_classes))
    if lacking := unmet_by_model(problem):
        raise BadKey(
            "model", f"{spec.model!r} needs {lacking}. If each row is an image, set data.shape."
        )
    rows, module = len(dataset.main.train.y), None
    axes = recorded.axes if recorded else _axes(spec, problem, rows)
    if code:
        module = probe(code, spec.layers or (), problem, axes)
    if code and module and module.unforeseen:
        if recorded:
            raise BadKey(
                "model",
                f"{code.written} now reads {listing(sorted(module.unforeseen))}, and did not when "
                "the sweep began. Start a new one with --name.",
            )
        axes = _axes(spec, problem, rows, module.unforeseen)
        module = probe(code, spec.layers or (), problem, axes)
    references = load_references(axes, problem, request.paths, module.slots if module else None)
    return Training(dataset, problem, _attack(spec.search, problem, axes), references, module), axes


def _kind(spec: SweepSpec) -> str:
    return MODULE if spec.function else spec.model


def _axes(
    spec: SweepSpec, problem: Problem | None, train_rows: int, read: Collection[str] = ()
) -> dict[str, Axis]:
    written = {**(spec.params or {}), **spec.overrides}
    if problem is None:
        return resolve(None, written, {})
    swept = defaults.headline(problem, train_rows) if spec.params is None else {}
    return resolve(problem, written, defaults.implied(problem, train_rows) | swept, read)


def _earlier_sweep(home: Home, name: str) -> SweepFolder:
    try:
        return home.existing(name)
    except BadInput as error:
        raise BadKey("search.warm_start", str(error)) from None


def _on_warm_start(
    spec: SweepSpec, training: Training | None, before: Header, earlier: list[Earlier]
) -> Iterator[str]:
    yield f"It starts from {counted(len(earlier), 'trial')} of {before.name}."
    if training and before.data:
        now = training.dataset.summary
        if (now.checksum, now.rows, spec.seed) != (
            before.data.checksum,
            before.data.rows,
            before.spec["seed"],
        ):
            yield (
                "That sweep had other data or another split, so it may have trained on rows that "
                "are test rows now."
            )


def _attack(search: SearchSpec, problem: Problem, axes: dict[str, Axis]) -> float | None:
    """The radius to score under: the one given, else the one radius that is trained against."""
    asked = search.attack or ATTACKED in search.metric
    if not problem.classes or problem.model == Neighbours.model:
        if asked:
            raise BadKey("search.attack", "an attack needs a network that classifies. Remove it.")
        return None
    trained = axes.get("adversarial")
    radii = [x for x in trained.scalars if x] if trained and trained.low is None else []
    if not asked and not trained:
        return None
    return search.attack or (float(radii[0]) if len(radii) == 1 else _DEFAULT_ATTACK)


def _check_grid(space: Space) -> None:
    for key, axis in space.varied.items():
        if axis.is_continuous:
            raise BadKey(
                f"params.{key}",
                f"a grid cannot cover the range {axis.low:g} to {axis.high:g}. "
                "List its values, give it a step, or set search.sampler to tpe, qmc or random.",
            )
    if space.size > limits.GRID_POINTS:
        raise BadKey(
            "params",
            f"the grid has {space.size:,.0f} points, and the limit is {limits.GRID_POINTS:,}. "
            "List fewer values, or set search.sampler to tpe, qmc or random.",
        )
