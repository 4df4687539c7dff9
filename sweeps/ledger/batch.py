"""What a sweep's folder holds of the Slurm batch job that runs it."""

import contextlib
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sweeps.errors import BadInput
from sweeps.records import Record
from sweeps.system.files import write_whole
from sweeps.system.slurm import Job, Seen, SlurmError


class Submission(Record):
    job: Job
    options: str = ""  # What the user gave for sbatch.
    progress: float = -1  # The most that any allocation has found done.
    idle_starts: int = 0  # The allocations since that last grew.
    is_stopped: bool = False  # `regsweep stop` has ended it for good.
    error: str | None = None  # Why it ended, if the ledger cannot say.


@dataclass(frozen=True)
class BatchJob:
    """A submission, with what Slurm says of it now."""

    submission: Submission
    seen: Seen | None = None
    trouble: str | None = None  # Why Slurm could not be asked.

    @property
    def id(self) -> str:
        return self.submission.job.id

    @property
    def state(self) -> Literal["waiting", "running", "ended"]:
        if self.seen is None or self.seen.has_ended:
            return "ended"
        return "running" if self.seen.is_running else "waiting"

    @property
    def text(self) -> str:
        seen = self.seen
        if self.trouble:
            return f"Slurm cannot be asked about job {self.id}: {self.trouble}"
        if seen is None:
            return f"Slurm job {self.id} has ended."
        if self.state == "running":
            return f"Slurm job {self.id} is running, in its allocation number {seen.restarts + 1}."
        if self.state == "waiting":
            return f"Slurm job {self.id} is waiting ({seen.reason or seen.state.lower()})."
        return f"Slurm job {self.id} has ended ({seen.state.lower().replace('_', ' ')})."


@dataclass(frozen=True)
class Batch:
    """The folder `slurm` of a sweep."""

    path: Path

    @property
    def script(self) -> Path:
        return self.path / "job.sh"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    @property
    def submitting(self) -> Path:
        """While this file exists, `submit` is still writing what the job will need."""
        return self.path / "submitting"

    def read(self) -> Submission | None:
        with contextlib.suppress(OSError, ValueError):
            return Submission.model_validate_json((self.path / "job.json").read_bytes())
        return None

    def write(self, submission: Submission) -> None:
        write_whole(self.path / "job.json", submission.model_dump_json().encode())

    def update(self, **changes: object) -> None:
        if submission := self.read():
            self.write(submission.model_copy(update=changes))

    def look_up(self) -> BatchJob | None:
        submission = self.read()
        if submission is None:
            return None
        try:
            seen = submission.job.look_up()
        except SlurmError as error:
            return BatchJob(submission, trouble=str(error))
        # Slurm gives an id to another job in time, and the sweep may be a copy.
        is_ours = seen is not None and Path(seen.script).resolve() == self.script.resolve()
        return BatchJob(submission, seen if is_ours else None)

    def refuse_other_job(self) -> None:
        """Raise BadInput if a job waits for the sweep or runs it, and this process is not in it."""
        submission, own = self.read(), Job.own()
        if submission is None or (own and own.id == submission.job.id):
            return
        job = self.look_up()
        if job and job.state != "ended":
            name = self.path.parent.name
            raise BadInput(
                f"the sweep {name!r} is {job.state} in Slurm job {job.id}. Follow it with "
                f"`regsweep show`, or end it with `regsweep stop {shlex.quote(name)}`."
            )
