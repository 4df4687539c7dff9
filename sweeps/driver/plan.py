"""Settles everything about a sweep before it starts. All bad input is refused here."""

import importlib.metadata
import math
import platform
import random
import time
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from regmodels import Recipe
from sweeps import __version__
from sweeps.backends.base import Prepared, Workload
from sweeps.backends.registry import backend_for
from sweeps.driver.bill import Costs
from sweeps.driver.project import own_of, surveyed
from sweeps.driver.reuse import with_reads_of, with_reuse
from sweeps.driver.shared_search import shared_trials
from sweeps.driver.terms import Terms, terms_of
from sweeps.driver.trimming import trimmed
from sweeps.errors import BadInput, BadKey
from sweeps.executors.place import Place
from sweeps.executors.resources import (
    Workers,
    gpu_fault,
    local_workers,
    this_machine,
    with_usable_gpus,
)
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import Snapshot, read_sweep
from sweeps.records import Arm, Axis, Bill, Design, Header, Params, Project
from sweeps.records.spec import SweepSpec
from sweeps.records.wording import counted
from sweeps.search.arms import arm_spaces, fixed_methods, swept_methods
from sweeps.search.warm_start import earlier_trials
from sweeps.spec import limits
from sweeps.spec.params import first_points
from sweeps.spec.request import Request
from sweeps.spec.space import Space, recipe_of
from sweeps.usercode.bundle import code_of
from sweeps.usercode.dependencies import libraries
from sweeps.usercode.upload import Upload, upload_of
from sweeps.verdict.goals import judged_goal

_LIBRARIES = ("torch", "numpy", "ray", "optuna", "mlflow", "scikit-learn", "pandas")


@dataclass(frozen=True)
class Plan:
    spec: SweepSpec
    header: Header  # What a new ledger gets. One that exists keeps its own.
    prepared: Prepared
    spaces: dict[str, Space]  # By the name of the arm.
    first: list[Params]
    workers: Workers | None  # None on a cluster, which is asked once it has been joined.
    home: Home | None
    project: Project | None  # What the trials of a script or a function get a copy of.
    upload: Upload | None  # What a cluster's workers get of the user's files.
    terms: Terms = field(default_factory=lambda: Terms(Bill(search=None)))

    def hand_over(self) -> Workload:
        return self.prepared.trainer.hand_over(self.project)

    @property
    def seeds(self) -> int:
        """The fresh seeds for each arm's winner, or 0 if there is nothing to compare."""
        if not (self.spec.compare and len(self.spaces) > 1):
            return 0
        if self.terms.allotment:
            return self.terms.allotment.seeds
        return self.spec.compare.seeds or self.header.design.seeding.default

    def recipes(self, arm: str, count: int) -> list[Recipe]:
        """Draw up to `count` different recipes that are typical of an arm."""
        space, source = self.spaces[arm], random.Random(0)
        points = space.grid() if space.size <= count else (space.draw(source) for _ in range(count))
        return [recipe_of(space.params(point), self.prepared.axes, 0) for point in points]

    @property
    def shared_trials(self) -> int | None:
        """The trials of the one search for all arms, unless this start has a size or a budget."""
        if self.spec.search.is_sized or self.terms.allotment:
            return None
        return self.header.design.shared_trials

    @property
    def is_joint(self) -> bool:
        """Say whether one search serves all arms, by default or within a budget."""
        allotment = self.terms.allotment
        return bool(self.shared_trials or (allotment and allotment.per_arm is None))

    @property
    def trials(self) -> dict[str, float]:
        """The most trials that each arm runs. It is infinite if no count for each arm ends it."""
        allotment = self.terms.allotment
        budget = (allotment.per_arm if allotment else self.spec.search.per_arm) or math.inf
        design = self.header.design
        arms = design.searched_arms if allotment or self.shared_trials else design.arms
        budget = math.inf if self.shared_trials else budget
        return {arm.name: min(budget, self.spaces[arm.name].size) for arm in arms}

    @property
    def costs(self) -> Costs:
        return Costs(self.header, self.spaces, len(self.prepared.scorer.fold_rows))

    def with_terms(self, stored: Snapshot | None = None) -> "Plan":
        """Settle what this start may spend. Raises BadKey if the budget is too small."""
        free = replace(self, terms=Terms(Bill(search=None)))
        return replace(self, terms=terms_of(self.spec, self.costs, free.trials, free.seeds, stored))


def make_plan(
    request: Request,
    home: Home | None = None,
    recorded: Header | None = None,
    place: Place = "here",
) -> Plan:
    """Plan a new sweep, or the one with the `recorded` header. Earlier sweeps are in `home`."""
    spec = with_usable_gpus(request.spec)
    with request.origin.named_in_errors():
        backend = backend_for(spec)
        # These refuse in a moment what would otherwise be found after reading all the data.
        if place == "here":
            # Without any GPU, the error should name as many as the file does.
            local_workers(spec.resources if this_machine().gpus else request.spec.resources)
        if spec.trains_itself and not recorded:
            backend.check_params(spec)
        request, upload = _with_files(request, home, on_cluster=place == "cluster")
        prepared = backend.prepare(request, recorded)
        workers = None
        if place == "here":
            workers = local_workers(
                spec.resources, prepared.workers_per_gpu, prepared.loads_batches
            )
        arms = arm_spaces(prepared.axes, spec.compare)
        spaces = {arm.name: space for arm, space in arms.items()}
        if spec.splits > 1 and len(arms) == 1:
            raise BadKey(
                "compare.splits", "no method is swept, so there is no comparison to repeat."
            )
        _check_grid(spec, prepared.axes)
        first = first_points(prepared.problem, spec.search.first or [], prepared.axes)
        header, project = _header(request, prepared, [*arms], recorded), request.project
        if upload and not project:
            header.notes.extend(upload.warnings)
        if workers and spec.resources.gpus is None and gpu_fault():
            header.notes.append(
                f"It trains on the CPU, since torch cannot use the GPU: {gpu_fault()}."
            )
        if spec.resources != request.spec.resources:
            header.notes.append(
                "resources.gpus is taken as 1, since a network trains on one GPU. The other GPUs "
                "get workers of their own."
            )
        if prepared.stacking and not recorded:
            _check_memory(*prepared.stacking.least_memory, workers)
        plan = Plan(spec, header, prepared, spaces, first, workers, home, project, upload)
        if not recorded:
            plan = _within_budget(plan).with_terms()
            header, spaces = plan.header, plan.spaces
        if home and spec.search.warm_start and not recorded:
            old = _earlier_sweep(home, "warm_start", spec.search.warm_start)
            header = _with_warm_start(header, old, spaces)
        if home and spec.search.reuse and not recorded:
            old = _earlier_sweep(home, "reuse", spec.search.reuse)
            header = with_reuse(header, project, old, spaces, plan.is_joint)
            if header.design.reuse and project:
                project = with_reads_of(old, project)
            # What it takes over may have lengthened the search.
            plan = replace(plan, header=header).with_terms()
    return replace(plan, header=header, project=project)


def _within_budget(plan: Plan) -> Plan:
    """Trim the ensembles and the blend of a new sweep, unless it fits its budget as it is."""
    trainings = plan.spec.budget.trainings
    if not trainings:
        return plan
    whole = plan.costs.whole(plan.trials, plan.seeds).total
    if whole is not None and whole <= trainings:
        return plan
    header = trimmed(plan.costs, trainings)
    axes = header.design.axes
    spaces = {arm.name: space for arm, space in arm_spaces(axes, plan.spec.compare).items()}
    return replace(plan, header=header, spaces=spaces, prepared=replace(plan.prepared, axes=axes))


def _with_files(
    request: Request, home: Home | None, on_cluster: bool
) -> tuple[Request, Upload | None]:
    """Collect the user's code and list their project, and choose what a cluster gets of it."""
    code = code_of(request)
    if code is None:
        return request, None
    request = surveyed(request, code, home)
    upload = upload_of(request, code, own_of(request, home).places) if on_cluster else None
    if upload and not request.project:
        code = code.model_copy(update={"project": upload.zipped(Path(code.folder))})
    return replace(request, code=code), upload


def _header(
    request: Request, prepared: Prepared, arms: list[Arm], recorded: Header | None
) -> Header:
    spec, axes = request.spec, prepared.axes
    used = [*_LIBRARIES, *sorted(libraries(request.code) if request.code else ())]
    versions = {library: importlib.metadata.version(library) for library in used}
    design = Design(
        axes=axes,
        arms=arms,
        methods=swept_methods(axes),
        fixed_methods=fixed_methods(axes),
        splits=spec.splits,
        judged=recorded.design.judged if recorded else judged_goal(spec.compare, prepared.goals),
        blend=prepared.blend,
        seeding=recorded.design.seeding if recorded else prepared.seeding,
    )
    shared = recorded.design.shared_trials if recorded else shared_trials(spec, design)
    return Header(
        id=uuid.uuid4().hex,
        name=spec.name,
        created=time.time(),
        spec=spec,
        versions={"regsweep": __version__, **versions, "python": platform.python_version()},
        notes=prepared.notes,
        goals=prepared.goals,
        design=design.model_copy(update={"shared_trials": shared}),
        subject=prepared.subject,
    )


def check_without_data(request: Request) -> None:
    """Refuse params that no data could make valid."""
    with request.origin.named_in_errors():
        _check_grid(request.spec, backend_for(request.spec).check_params(request.spec))


def _earlier_sweep(home: Home, key: str, name: str) -> Snapshot:
    try:
        folder = home.existing(name)
    except BadInput as error:
        raise BadKey(f"search.{key}", str(error)) from None
    return read_sweep(folder)


def _with_warm_start(header: Header, old: Snapshot, spaces: dict[str, Space]) -> Header:
    earlier = earlier_trials(old.folder.name, old.trials, header.goals, spaces)
    notes = [
        *header.notes,
        f"It starts from {counted(len(earlier), 'trial')} of {old.header.name}.",
    ]
    now, then = header.subject.data, old.header.subject.data
    is_same_seed = header.spec.seed == old.header.spec.seed
    if (
        now
        and then
        and not (is_same_seed and (now.checksum, now.rows) == (then.checksum, then.rows))
    ):
        notes.append(
            "That sweep had other data or another split, so it may have trained on rows that "
            "are test rows now."
        )
    design = header.design.model_copy(update={"earlier": earlier})
    return header.model_copy(update={"design": design, "notes": notes})


def _check_memory(needed: int, sizes: str, workers: Workers | None) -> None:
    """Refuse a network that cannot fit. A cluster's machines are not known yet."""
    room, whose = limits.NETWORK_BYTES, "the limit is"
    present = workers and (workers.gpu_bytes or psutil.virtual_memory().total)
    if workers and present and present < room:
        room = present
        whose = "the GPU has" if workers.gpu_bytes else "this machine has"
    if needed > room:
        raise BadKey(
            "params",
            f"one network with {sizes} needs about {needed / 1e9:,.0f} GB of memory to train, and "
            f"{whose} {room / 1e9:,.0f} GB. Make it smaller.",
        )


def _check_grid(spec: SweepSpec, axes: dict[str, Axis]) -> None:
    if spec.search.sampler != "grid":
        return
    space = Space(axes)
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
