"""Asks Slurm about jobs, and submits, requeues and cancels them, through its own commands."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeps.errors import BadInput

_SECONDS_TO_ANSWER = 60
_FIELDS = "State:|,Reason:|,RestartCnt:|,PreemptTime:|,TimeLeft:|,Command:"
_ENDED = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
)
_ON_NODES = ("COMPLETING", "RUNNING", "SIGNALING", "STAGE_OUT")


class SlurmError(BadInput):
    """One of Slurm's commands is missing, has refused, or does not answer."""


@dataclass(frozen=True)
class Seen:
    """What Slurm says of a job."""

    state: str
    reason: str | None  # Why it waits, or why it was ended.
    restarts: int
    is_preempted: bool
    script: str
    seconds_left: int | None = None

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def is_running(self) -> bool:
        return self.state in _ON_NODES


@dataclass(frozen=True)
class Job:
    id: str
    cluster: str | None = None  # It is given only if the job went to another than the usual one.

    @classmethod
    def own(cls) -> "Job | None":
        """Return the job that this process is part of."""
        number = os.environ.get("SLURM_JOB_ID")
        return cls(number) if number else None

    @classmethod
    def submit(cls, script: Path, options: Sequence[str], variables: Mapping[str, str]) -> "Job":
        printed = _run(["sbatch", "--parsable", *options, str(script)], variables).split()
        number, _, cluster = printed[-1].partition(";") if printed else ("", "", "")
        if not number.isdecimal():
            raise SlurmError("sbatch has submitted no job. Leave out options such as --test-only.")
        return cls(number, cluster or None)

    def look_up(self) -> Seen | None:
        """Return None once Slurm has forgotten the job, which it does minutes after its end."""
        query = ["--noheader", "--states=all", f"--jobs={self.id}", f"--Format={_FIELDS}"]
        try:
            lines = self._run("squeue", *query).splitlines()
        except SlurmError as error:
            if "Invalid job id" in str(error):
                return None
            raise
        if not lines:
            return None
        state, reason, restarts, preempted, left, script = map(str.strip, lines[0].split("|", 5))
        known_reason = None if reason == "None" else reason
        is_preempted = preempted[:1].isdecimal()
        return Seen(state, known_reason, int(restarts), is_preempted, script, seconds_of(left))

    def cancel(self) -> None:
        self._run("scancel", self.id)

    def requeue(self) -> None:
        self._run("scontrol", "requeue", self.id)

    def _run(self, program: str, *arguments: str) -> str:
        # People set these to filter what they see, and to be asked before each cancellation.
        prefixes = ("SQUEUE_", "SCANCEL_", "SLURM_TIME_FORMAT")
        variables = {name: x for name, x in os.environ.items() if not name.startswith(prefixes)}
        cluster = [f"--clusters={self.cluster}"] if self.cluster else []
        printed = _run([program, *cluster, *arguments], variables)
        return "\n".join(line for line in printed.splitlines() if not line.startswith("CLUSTER:"))


def seconds_of(limit: str) -> int | None:
    """Read a time as Slurm does: M, M:S or H:M:S, or D-H, D-H:M or D-H:M:S."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){,2}", limit):
        return None
    days, _, clock = limit.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    return 86400 * int(days or 0) + sum(x * unit for x, unit in zip(parts, units, strict=False))


def own_restarts() -> int:
    """Count how often the job of this process has been requeued."""
    return int(os.environ.get("SLURM_RESTART_COUNT", 0))


def node_addresses(nodes: str) -> list[str]:
    """Return the address at which Slurm reaches each node of a list such as `gpu[01-04]`."""
    words = _run(["scontrol", "--oneliner", "show", "node", nodes], os.environ).split()
    return [word.removeprefix("NodeAddr=") for word in words if word.startswith("NodeAddr=")]


def _run(words: Sequence[str], variables: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(
            words,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_SECONDS_TO_ANSWER,
            check=False,
        )
    except FileNotFoundError:
        raise SlurmError(f"there is no {words[0]} here. Use a login node of the cluster.") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{words[0]} did not answer in {_SECONDS_TO_ANSWER} s.") from None
    if done.returncode:
        raise SlurmError(done.stderr.strip() or f"{words[0]} ended with status {done.returncode}.")
    return done.stdout
