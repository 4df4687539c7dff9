"""How many workers this machine runs, what each gets, and how large a pack suits it."""

from dataclasses import dataclass

import joblib
import torch

from sweeps.errors import BadKey
from sweeps.spec.schema import ResourcesSpec

# A stack that outgrows a core's share of the cache gets slower again.
_CPU_PACK_BYTES = 16 << 20
# The estimate of a member's memory is rough, and evaluation and results need room too.
_GPU_MEMORY_SHARE = 1 / 8
_MAX_PACK_SIZE = 4096


@dataclass(frozen=True)
class Workers:
    count: int
    cpus: int  # for each worker
    gpus: float
    machine_cpus: int
    machine_gpus: int

    def pack_bytes(self) -> int:
        """The memory that one pack may fill."""
        if not self.gpus:
            return _CPU_PACK_BYTES * self.cpus
        devices = map(torch.cuda.get_device_properties, range(self.machine_gpus))
        smallest = min(device.total_memory for device in devices)
        return int(smallest * min(self.gpus, 1) * _GPU_MEMORY_SHARE)


def local_workers(asked: ResourcesSpec) -> Workers:
    cpus, gpus = joblib.cpu_count(), torch.cuda.device_count()
    gpus_each = min(gpus, 1) if asked.gpus is None else asked.gpus
    for key, wanted, present in (("cpus", asked.cpus, cpus), ("gpus", gpus_each, gpus)):
        if wanted > present:
            raise BadKey(
                f"resources.{key}",
                f"{wanted:g} for each worker, but this machine has {present}. "
                "Lower it, or remove the key.",
            )
    count = cpus // asked.cpus
    if gpus_each:
        by_gpus = gpus * int(1 / gpus_each + 1e-9) if gpus_each < 1 else gpus // int(gpus_each)
        count = min(count, by_gpus)
    return Workers(count, asked.cpus, gpus_each, cpus, gpus)


def pack_capacity(pack_bytes: int, member_bytes: int | None) -> int:
    """Members in a pack: a power of two, which ensembles fill evenly."""
    if member_bytes is None:
        return 1
    fitting = min(max(pack_bytes // member_bytes, 1), _MAX_PACK_SIZE)
    return 1 << (fitting.bit_length() - 1)
