"""Says where the workers of a sweep that is started in this process will be."""

from typing import Literal

from sweeps.executors.allocation import in_allocation
from sweeps.executors.ray_tune.existing import joins_a_ray

# The nodes of a Ray cluster share no disk with the driver, and those of Slurm do.
Place = Literal["here", "cluster", "slurm"]


def place_of_workers() -> Place:
    if joins_a_ray():
        return "cluster"
    return "slurm" if in_allocation() else "here"
