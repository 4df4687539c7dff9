"""This module works out how many workers some machines hold, and what each of them gets."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib
import torch

from sweeps.backends.packs import GPU_MEMORY_SHARE
from sweeps.errors import BadKey
from sweeps.records.spec import ResourcesSpec, SweepSpec
from sweeps.records.wording import counted
from sweeps.system.gpus import kernel_fault

# A stack that outgrows a core's share of the cache gets slower again.
_CPU_PACK_BYTES = 16 << 20
# Each further process that loads batches gains less, and holds batches of its own in memory.
_MOST_CPUS_FOR_LOADING = 8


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
        return int(self.gpu_bytes * min(self.each.gpus, 1) * GPU_MEMORY_SHARE)


def with_usable_gpus(spec: SweepSpec) -> SweepSpec:
    """Give a worker of networks at most one GPU, since a stack lives on one device."""
    if spec.trains_itself or (spec.resources.gpus or 0) <= 1:
        return spec
    resources = spec.resources.model_copy(update={"gpus": 1})
    return spec.model_copy(update={"resources": resources})


def worker_size(asked: ResourcesSpec, machines: Sequence[Size], per_gpu: int = 1) -> Size:
    """Resolve the size of a worker. Under `gpus: auto`, up to `per_gpu` of them share each GPU."""
    if asked.gpus is not None:
        return Size(asked.least_cpus, asked.gpus)
    # Ray fills one GPU before the next, so more shares than CPUs would leave some GPUs idle.
    room = [
        int(each.cpus // asked.least_cpus // each.gpus)
        for each in machines
        if each.gpus and each.cpus
    ]
    if not room:
        return Size(asked.least_cpus, 0)
    sharing = min(per_gpu, max(min(room), 1))
    # Ray keeps four decimals of a share, which hold a half or a quarter exactly, and not a third.
    return Size(asked.least_cpus, 1 / 2 if sharing == 3 else 1 / sharing)


def machines_text(machines: Sequence[Size]) -> str:
    kinds = Counter(machines).items()
    return "; ".join(f"{counted(count, 'node')} of {size}" for size, count in kinds)


def gpu_fault() -> str | None:
    """Return why torch cannot use this machine's GPUs, or None if it can or there are none."""
    with warnings.catch_warnings(action="ignore"):
        try:
            devices = [*map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))]
        except (RuntimeError, AssertionError) as error:
            return " ".join(str(error).split())[:300].rstrip(".")
    if not (devices or torch.version.cuda) and Path("/dev/nvidia0").exists():
        return f"torch {torch.__version__} is built without CUDA"
    return kernel_fault()


def this_machine() -> Size:
    return Size(joblib.cpu_count(), 0 if gpu_fault() else torch.cuda.device_count())


def gpu_bytes() -> int | None:
    """Return the memory of the smallest GPU that this process can use."""
    devices = map(torch.cuda.get_device_properties, range(int(this_machine().gpus)))
    return min((device.total_memory for device in devices), default=None)


def local_workers(asked: ResourcesSpec, per_gpu: int = 1, loads_batches: bool = False) -> Workers:
    """Fill this machine. Workers that load batches for a GPU share the CPUs that would be idle."""
    machine = this_machine()
    each = worker_size(asked, [machine], per_gpu)
    fault = gpu_fault()
    if each.gpus and fault:
        raise BadKey(
            "resources.gpus",
            f"torch cannot use this machine's GPU: {fault}. Remove the key to train on the CPU.",
        )
    for key in ("cpus", "gpus"):
        wanted = getattr(each, key)
        present = getattr(machine, key)
        if wanted > present:
            raise BadKey(
                f"resources.{key}",
                f"{wanted:g} for each worker, but this machine has {present}. "
                "Lower it, or remove the key.",
            )
    count = machine.holds(each)
    if loads_batches and each.gpus and asked.cpus is None:
        each = Size(min(machine.cpus // count, _MOST_CPUS_FOR_LOADING), each.gpus)
    return Workers(count, each, gpu_bytes() if each.gpus else None)
