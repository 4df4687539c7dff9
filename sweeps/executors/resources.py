"""How many workers some machines hold, what each gets, and how large a pack suits it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import joblib
import torch

from sweeps.errors import BadKey
from sweeps.records.wording import counted
from sweeps.spec.schema import ResourcesSpec

# A stack that outgrows a core's share of the cache gets slower again.
_CPU_PACK_BYTES = 16 << 20
# The estimate of a member's memory is rough, and evaluation and results need room too.
_GPU_MEMORY_SHARE = 1 / 8


@dataclass(frozen=True)
class Size:
    """The CPUs and GPUs of a machine, or of a worker."""

    cpus: int
    gpus: float

    def __str__(self) -> str:
        return counted(self.cpus, "CPU") + f" and {self.gpus:g} GPU{'' if self.gpus == 1 else 's'}"

    def holds(self, worker: "Size") -> int:
        by_cpus = self.cpus // worker.cpus
        if 0 < worker.gpus < 1:
            return min(by_cpus, int(self.gpus) * int(1 / worker.gpus + 1e-9))
        return min(by_cpus, int(self.gpus // worker.gpus)) if worker.gpus else by_cpus


@dataclass(frozen=True)
class Workers:
    count: int
    each: Size
    gpu_bytes: int | None  # The smallest GPU's memory, or None if they train on CPUs.

    def pack_bytes(self) -> int:
        """Return the memory that one pack may fill."""
        if self.gpu_bytes is None:
            return _CPU_PACK_BYTES * self.each.cpus
        return int(self.gpu_bytes * min(self.each.gpus, 1) * _GPU_MEMORY_SHARE)


def worker_size(asked: ResourcesSpec, machines: Sequence[Size]) -> Size:
    """Resolve the size of a worker. `gpus: auto` is one GPU if any machine has one."""
    any_gpu = any(machine.gpus and machine.cpus for machine in machines)
    return Size(asked.cpus, int(any_gpu) if asked.gpus is None else asked.gpus)


def machines_text(machines: Sequence[Size]) -> str:
    kinds = Counter(machines).items()
    return "; ".join(f"{counted(count, 'node')} of {size}" for size, count in kinds)


def this_machine() -> Size:
    return Size(joblib.cpu_count(), torch.cuda.device_count())


def gpu_bytes() -> int | None:
    """Return the memory of the smallest GPU that this process can use."""
    devices = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return min((device.total_memory for device in devices), default=None)


def local_workers(asked: ResourcesSpec) -> Workers:
    each = worker_size(asked, [machine := this_machine()])
    for key in ("cpus", "gpus"):
        if (wanted := getattr(each, key)) > (present := getattr(machine, key)):
            raise BadKey(
                f"resources.{key}",
                f"{wanted:g} for each worker, but this machine has {present}. "
                "Lower it, or remove the key.",
            )
    return Workers(machine.holds(each), each, gpu_bytes() if each.gpus else None)
