"""Reads from the environment what Slurm has granted to this process."""

import os
from dataclasses import dataclass

# Slurm numbers the batch shell and salloc's shell from here on. Neither is a step of the user's.
_FIRST_SPECIAL_STEP = 0xFFFFFFF0
# These say how a step is laid out. Ours has another layout than the one that they come from.
_OF_A_STEP = (
    "PMI",
    "SLURM_CPU_BIND",
    "SLURM_CPUS_PER_",
    "SLURM_DISTRIBUTION",
    "SLURM_EXACT",
    "SLURM_GPUS",
    "SLURM_GTIDS",
    "SLURM_HINT",
    "SLURM_LOCALID",
    "SLURM_NNODES",
    "SLURM_NODEID",
    "SLURM_NPROCS",
    "SLURM_NTASKS",
    "SLURM_PROCID",
    "SLURM_TASKS_PER_NODE",
    "SLURM_TRES_PER_TASK",
    "SRUN_CPUS_PER_TASK",
)


@dataclass(frozen=True)
class Grant:
    """What a job has on this node."""

    cpus: int
    gpus: int
    memory: int | None  # In bytes. It is None if Slurm sets no limit.

    @classmethod
    def here(cls) -> "Grant":
        cpus, gpus = _number("SLURM_CPUS_ON_NODE") or 1, _number("SLURM_GPUS_ON_NODE")
        megabytes = (
            _number("SLURM_MEM_PER_NODE")
            or _number("SLURM_MEM_PER_GPU") * gpus
            or _number("SLURM_MEM_PER_CPU") * cpus
        )
        return cls(cpus, gpus, megabytes << 20 or None)

    def variables(self) -> dict[str, str | None]:
        """Return the changes to the environment of the trials. None removes a variable.

        Libraries such as Lightning would take a trial for one task of a distributed training.
        """
        # Without cgroups, the GPUs of other people's jobs can be seen and used.
        hidden = {} if self.gpus else {"CUDA_VISIBLE_DEVICES": ""}
        return {**dict.fromkeys(step_variables()), **hidden}


def in_allocation() -> bool:
    return "SLURM_JOB_ID" in os.environ


def is_further_task() -> bool:
    """Say whether `srun` has started this process beside the one that will drive the sweep."""
    return _is_in_step() and _number("SLURM_PROCID") > 0 and _number("SLURM_STEP_NUM_NODES") > 1


def node_count() -> int:
    return _number("SLURM_STEP_NUM_NODES" if _is_in_step() else "SLURM_JOB_NUM_NODES") or 1


def node_list() -> str:
    return os.environ["SLURM_STEP_NODELIST" if _is_in_step() else "SLURM_JOB_NODELIST"]


def is_all_here() -> bool:
    """Say whether all that was granted is on this machine. The shell of salloc may be on none."""
    return "SLURMD_NODENAME" in os.environ and node_count() == 1


def step_variables() -> list[str]:
    return [name for name in os.environ if name.startswith(_OF_A_STEP)]


def _is_in_step() -> bool:
    return "SLURM_STEP_ID" in os.environ and 0 <= _number("SLURM_STEP_ID") < _FIRST_SPECIAL_STEP


def _number(name: str) -> int:
    return int(os.environ.get(name) or 0)
