"""`regsweep run` uses this executor: Ray Tune, on a private Ray or on a cluster."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sweeps.backends.base import Workload
from sweeps.executors.base import Packs
from sweeps.executors.ray_tune.existing import joined_ray
from sweeps.executors.ray_tune.local import LocalRay
from sweeps.executors.ray_tune.on_slurm import SlurmRay
from sweeps.executors.resources import Workers
from sweeps.records.spec import ResourcesSpec
from sweeps.records.wording import counted
from sweeps.usercode.requirements import Requirements


@dataclass
class RayTune:
    """Ray reads its settings when it is imported, so it is imported only once they are made."""

    local: Workers | None  # Without local workers, it joins a Ray that exists.
    resources: ResourcesSpec
    say: Callable[[str], None]
    verbose: bool = False
    workers_per_gpu: int = 1
    prepared: LocalRay | None = None
    pip: Requirements | None = None  # The nodes of a Ray that it joins install these.
    slurm: SlurmRay | None = None  # With it, the workers are on the nodes of the allocation.

    @contextlib.contextmanager
    def started(self) -> Iterator[Workers]:
        with contextlib.ExitStack() as lasting:
            if self.local:
                workers = self._start_here(self.local, lasting)
            else:
                start = self._start_on_slurm if self.slurm else self._join
                workers = start(lasting)
                self.say(f"Up to {counted(workers.count, 'worker')}, each with {workers.each}.")
            self._each = workers.each
            yield workers

    def _start_here(self, local: Workers, lasting: contextlib.ExitStack) -> Workers:
        ray = self.prepared or lasting.enter_context(LocalRay(local.each.cpus, (), self.verbose))
        self._scratch = lasting.enter_context(ray.started(local.count))
        self._count: Callable[[], int] = lambda: local.count
        return local

    def _join(self, lasting: contextlib.ExitStack) -> Workers:
        self._scratch = lasting.enter_context(joined_ray(self.verbose, self.pip))
        from sweeps.executors.ray_tune.fleet import Fleet
        from sweeps.executors.ray_tune.sharing import Presence

        presence = Presence()
        lasting.callback(presence.leave)
        fleet = Fleet(self.resources, self.workers_per_gpu, presence, self.say)
        self._count = fleet.count
        return fleet.workers()

    def _start_on_slurm(self, lasting: contextlib.ExitStack) -> Workers:
        slurm = self.slurm
        assert slurm
        self._scratch = lasting.enter_context(slurm.started())
        from sweeps.executors.ray_tune.fleet import Fleet

        fleet = Fleet(self.resources, self.workers_per_gpu, None, self.say)

        def count() -> int:
            slurm.check()
            return fleet.count()

        self._count = count
        return fleet.workers()

    def share(self, workload: Workload) -> None:
        """Put the workload into Ray's object store, so that a node's workers read one copy."""
        import ray

        self._shared = ray.put(workload)

    def run(self, packs: Packs) -> None:
        from sweeps.executors.ray_tune.tuner import run_packs

        run_packs(packs, self._shared, self._each, self._count, self._scratch)
