"""The executor of `regsweep run`: Ray Tune, on a private Ray or on a cluster."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sweeps.backends.base import Workload
from sweeps.executors.base import Packs
from sweeps.executors.ray_tune.existing import joined_ray
from sweeps.executors.ray_tune.local import LocalRay
from sweeps.executors.resources import Workers
from sweeps.records.spec import ResourcesSpec
from sweeps.records.wording import counted
from sweeps.system.ray_internals import lean_tune


class RayTune:
    """Ray reads its settings when it is imported, so it is imported only once they are made."""

    def __init__(
        self,
        local: Workers | None,
        resources: ResourcesSpec,
        say: Callable[[str], None],
        verbose: bool = False,
        workers_per_gpu: int = 1,
        prepared: LocalRay | None = None,
        pip: Sequence[str] = (),
    ) -> None:
        """Without `local` workers, it joins a Ray that exists, whose nodes install `pip`."""
        self._local, self._resources, self._say, self._verbose = local, resources, say, verbose
        self._per_gpu, self._prepared, self._pip = workers_per_gpu, prepared, pip

    @contextlib.contextmanager
    def _ray(self) -> Iterator[Path]:
        with contextlib.ExitStack() as lasting:
            if local := self._local:
                unprepared = LocalRay(local.each.cpus, (), self._verbose)
                ray = self._prepared or lasting.enter_context(unprepared)
                yield lasting.enter_context(ray.started(local.count))
            else:
                yield lasting.enter_context(joined_ray(self._verbose, self._pip))

    @contextlib.contextmanager
    def started(self) -> Iterator[Workers]:
        with self._ray() as self._scratch, contextlib.ExitStack() as lasting:
            if local := self._local:
                workers = local
                self._count: Callable[[], int] = lambda: local.count
            else:
                from sweeps.executors.ray_tune.fleet import Fleet
                from sweeps.executors.ray_tune.sharing import Presence

                lasting.callback((presence := Presence()).leave)
                fleet = Fleet(self._resources, self._per_gpu, presence, self._say)
                workers, self._count = fleet.workers(), fleet.count
                self._say(f"Up to {counted(workers.count, 'worker')}, each with {workers.each}.")
            self._each = workers.each
            yield workers

    def share(self, workload: Workload) -> None:
        """Put it into Ray's object store, from which all workers of a node read one copy."""
        import ray

        self._shared = ray.put(workload)

    def run(self, packs: Packs) -> None:
        from sweeps.executors.ray_tune.tuner import run_packs

        with lean_tune(is_local=bool(self._local)):
            run_packs(packs, self._shared, self._each, self._count, self._scratch)
