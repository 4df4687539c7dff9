"""Settles everything about a sweep before it starts. All bad input is refused here."""

import importlib.metadata
import math
import platform
import random
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from regmodels import Recipe
from sweeps import __version__
from sweeps.backends.base import Trainer
from sweeps.backends.registry import backend_for
from sweeps.driver.project import own_of, surveyed
from sweeps.driver.reuse import with_reads_of, with_reuse
from sweeps.errors import BadInput, BadKey
from sweeps.executors.resources import Workers, gpu_fault, local_workers
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import Snapshot, read_sweep
from sweeps.records import Axis, Design, Header, Params, Subject
from sweeps.records.spec import SweepSpec
from sweeps.records.wording import counted
from sweeps.search.arms import arm_spaces, fixed_methods, swept_methods
from sweeps.search.warm_start import earlier_trials
from sweeps.spec import limits
from sweeps.spec.changes import storable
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
    trainer: Trainer
    spaces: dict[str, Space]  # By the name of the arm.
    first: list[Params]
    workers: Workers | None  # None on a cluster, which is asked once it has been joined.
    home: Home | None
    upload: Upload | None = None  # What a cluster's workers get of the user's files.

    @property
    def seeds(self) -> int:
        """The fresh seeds for each arm's winner, or 0 if there is nothing to compare."""
        return self.spec.compare.seeds if self.spec.compare and len(self.spaces) > 1 else 0

    def recipes(self, arm: str, count: int) -> list[Recipe]:
        """Draw up to `count` different recipes that are typical of an arm."""
        space, source = self.spaces[arm], random.Random(0)
        points = space.grid() if space.size <= count else (space.draw(source) for _ in range(count))
        return [recipe_of(space.params(point), self.trainer.axes, 0) for point in points]

    @property
    def trials(self) -> dict[str, float]:
        """The most trials that each arm runs. It is infinite if only a time limit ends it."""
        budget = self.spec.search.budget or math.inf
        return {arm: min(budget, space.size) for arm, space in self.spaces.items()}


def make_plan(
    request: Request,
    home: Home | None = None,
    recorded: Header | None = None,
    on_cluster: bool = False,
) -> Plan:
    """Plan a new sweep, or the one with the `recorded` header. Earlier sweeps are in `home`."""
    spec = request.spec
    with request.origin.named_in_errors():
        backend = backend_for(spec)
        workers = None if on_cluster else local_workers(spec.resources)
        if not recorded and spec.trains_itself:
            backend.check_params(spec)
        upload = None
        if code := code_of(request):
            request = surveyed(request, code, home)
            if on_cluster:
                upload = upload_of(request, code, own_of(request, home).places)
            if upload and not request.project:
                code = code.model_copy(update={"project": upload.zipped(Path(code.folder))})
            request = replace(request, code=code)
        left_behind = upload.warnings if upload and not request.project else []
        trainer = backend.prepare(request, recorded)
        judged = recorded.design.judged if recorded else judged_goal(spec.compare, trainer.goals)
        axes, notes = trainer.axes, [*trainer.notes, *left_behind]
        workers = workers and local_workers(spec.resources, trainer.workers_per_gpu)
        if workers and spec.resources.gpus is None and (fault := gpu_fault()):
            notes.append(f"It trains on the CPU, since torch cannot use the GPU: {fault}.")
        arms = arm_spaces(axes, spec.compare)
        spaces = {arm.name: space for arm, space in arms.items()}
        if spec.splits > 1 and len(arms) == 1:
            raise BadKey(
                "compare.splits", "no method is swept, so there is no comparison to repeat."
            )
        _check_grid(spec, axes)
        if not recorded:
            _check_memory(*trainer.least_memory, workers)
        first = first_points(trainer.problem, spec.search.first or [], axes)
        earlier = recorded.design.earlier if recorded else []
        if home and spec.search.warm_start and not recorded:
            before = _earlier_sweep(home, "warm_start", spec.search.warm_start)
            earlier = earlier_trials(spec.search.warm_start, before.trials, trainer.goals, spaces)
            notes += _warm_start_notes(spec.seed, trainer.subject, before.header, len(earlier))
    used = [*_LIBRARIES, *sorted(libraries(code) if code else ())]
    versions = {library: importlib.metadata.version(library) for library in used}
    header = Header(
        id=uuid.uuid4().hex,
        name=spec.name,
        created=time.time(),
        spec=storable(spec),
        versions={"regsweep": __version__, **versions, "python": platform.python_version()},
        notes=notes,
        goals=trainer.goals,
        design=Design(
            axes=axes,
            arms=[*arms],
            methods=swept_methods(axes),
            fixed_methods=fixed_methods(axes),
            splits=spec.splits,
            earlier=earlier,
            shared_draws=len(arms) > 1,
            judged=judged,
            blend=trainer.blender.plan if trainer.blender else None,
        ),
        subject=trainer.subject,
    )
    if home and spec.search.reuse and not recorded:
        with request.origin.named_in_errors():
            old = _earlier_sweep(home, "reuse", spec.search.reuse)
        header = with_reuse(header, trainer.project, old, spaces)
        if header.design.reuse and trainer.project:
            trainer.project = with_reads_of(old, trainer.project)
    return Plan(spec, header, trainer, spaces, first, workers, home, upload)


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


def _warm_start_notes(seed: int, subject: Subject, before: Header, trials: int) -> Iterator[str]:
    yield f"It starts from {counted(trials, 'trial')} of {before.name}."
    now, then = subject.data, before.subject.data
    if (
        now
        and then
        and (now.checksum, now.rows, seed) != (then.checksum, then.rows, before.spec["seed"])
    ):
        yield (
            "That sweep had other data or another split, so it may have trained on rows that "
            "are test rows now."
        )


def _check_memory(needed: int, sizes: str, workers: Workers | None) -> None:
    """Refuse a network that cannot fit. A cluster's machines are not known yet."""
    room, whose = limits.NETWORK_BYTES, "the limit is"
    if workers and (present := workers.gpu_bytes or psutil.virtual_memory().total) < room:
        room, whose = present, "the GPU has" if workers.gpu_bytes else "this machine has"
    if needed > room:
        raise BadKey(
            "params",
            f"one network with {sizes} needs about {needed / 1e9:,.0f} GB of memory to train, and "
            f"{whose} {room / 1e9:,.0f} GB. Make it smaller.",
        )


def _check_grid(spec: SweepSpec, axes: dict[str, Axis]) -> None:
    if spec.search.sampler != "grid":
        return
    for key, axis in (space := Space(axes)).varied.items():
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
