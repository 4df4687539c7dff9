"""The batch script runs this module: `python -m MODULE HOME NAME SECONDS_OF_WARNING`.

It runs the sweep in a child. When the time is nearly up or the job is preempted, it stops that
child and has the job requeued. It never does so for a job that was cancelled.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from sweeps.errors import BadInput
from sweeps.ledger.batch import Submission
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home, SweepFolder
from sweeps.system.scratch import remove_abandoned
from sweeps.system.slurm import Job, SlurmError, own_restarts

_MOST_IDLE_STARTS = 3
_SECONDS_FOR_SUBMIT = 1800
# The nodes may have large checkpoints to shelve. Slurm ends the wait if the time runs out first.
_SECONDS_TO_SAVE = 300
_SECONDS_BETWEEN_SLURMS_LOOKS = 31
_POLL_SECONDS = 0.2


class Supervisor:
    def __init__(self, folder: SweepFolder, job: Job, warning: int) -> None:
        self._warning = warning
        self._folder = folder
        self._batch = folder.batch
        self._job = job
        self._signals: set[int] = set()
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, frame: self._signals.add(number))

    def run(self) -> int:
        """Run the sweep for one allocation, and return the exit status."""
        self._claim()
        nodes = os.environ.get("SLURM_JOB_NODELIST")
        _say(f"Allocation {own_restarts() + 1} of Slurm job {self._job.id}, on {nodes}.")
        if self._count_start() > _MOST_IDLE_STARTS:
            return self._give_up()
        status = self._drive()
        if status == 0 or not self._is_to_go_on():
            return status
        submission = self._submission()
        if self._progress() <= submission.progress and submission.idle_starts >= _MOST_IDLE_STARTS:
            return self._give_up()
        _say("The allocation is ending. The sweep is saved, and goes on in the next one.")
        self._job.requeue()
        return status

    def _claim(self) -> None:
        """Wait until `submit` has stored the sweep, and record this job if it was sent by hand."""
        deadline = time.monotonic() + _SECONDS_FOR_SUBMIT
        while self._batch.submitting.exists() and time.monotonic() < deadline:
            if signal.SIGTERM in self._signals:
                sys.exit(128 + signal.SIGTERM)
            time.sleep(_POLL_SECONDS)
        self._folder.home.existing(self._folder.name)
        self._batch.refuse_other_job()
        submission = self._batch.read()
        if submission is None or submission.job.id != self._job.id:
            options = submission.options if submission else ""
            self._batch.write(Submission(job=self._job, options=options))
        elif submission.is_stopped:
            raise BadInput("the sweep was stopped. Submit it again to resume.")

    def _submission(self) -> Submission:
        return self._batch.read() or Submission(job=self._job)

    def _count_start(self) -> int:
        """Count the allocations, with this one, that have begun from the same progress."""
        submission, progress = self._submission(), self._progress()
        starts = 1 if progress > submission.progress else submission.idle_starts + 1
        most = max(progress, submission.progress)
        self._batch.update(progress=most, idle_starts=starts, error=None)
        return starts

    def _progress(self) -> float:
        """Count the trainings that have ended. The epochs of the others add less than one."""
        with Ledger(self._folder.ledger, only_reads=True) as ledger:
            records = [*ledger.trials(), *ledger.runs()]
            ended = len(ledger.training_keys()) + sum(x.state != "pending" for x in records)
        epochs = sum(x.outcome.epochs for x in records if x.state == "pending")
        return ended + epochs / (epochs + 1)

    def _drive(self) -> int:
        """Run the driver until it ends or a signal comes, and wait for all that it has started."""
        folder = self._folder
        command = ["head", "batch", "--home", str(folder.home.path), "--", folder.name]
        driver = psutil.Popen([sys.executable, "-P", "-m", "sweeps", *command])
        while driver.poll() is None and not self._signals:
            time.sleep(_POLL_SECONDS)
        deadline = time.monotonic() + self._seconds_early()
        while driver.poll() is None and self._is_only_warned and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        started = []
        with contextlib.suppress(psutil.NoSuchProcess):
            started = driver.children(recursive=True)
            # Slurm's own SIGTERM reaches the driver too, and a second would cut its cleanup short.
            with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                driver.wait(1 if signal.SIGTERM in self._signals else 0)
            driver.terminate()
        status = int(driver.wait())
        psutil.wait_procs(started, _SECONDS_TO_SAVE)
        remove_abandoned(Path(tempfile.gettempdir()))
        return status if status >= 0 else 128 - status

    @property
    def _is_only_warned(self) -> bool:
        return self._signals == {signal.SIGUSR1}

    def _seconds_early(self) -> int:
        """Say how long the driver may still train. Slurm warns at its last look before the time."""
        with contextlib.suppress(SlurmError):
            seen = self._job.look_up() if self._is_only_warned else None
            if seen and seen.seconds_left and not seen.is_preempted:
                early = seen.seconds_left - self._warning
                return early if early <= _SECONDS_BETWEEN_SLURMS_LOOKS else 0
        return 0

    def _is_to_go_on(self) -> bool:
        """Ask Slurm why the driver has ended. Requeueing would revive a cancelled job."""
        seen = self._job.look_up()
        if seen is None or self._submission().is_stopped or seen.restarts > own_restarts():
            return False
        was_warned = signal.SIGUSR1 in self._signals and seen.state == "RUNNING"
        return was_warned or seen.is_preempted or seen.reason == "TimeLimit"

    def _give_up(self) -> int:
        error = (
            f"{_MOST_IDLE_STARTS} allocations in a row have made no progress, so the job is not "
            "requeued. Submit it with more --time, or have the training resume from a checkpoint."
        )
        self._batch.update(error=error)
        _say(f"error: {error}")
        return 1


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main(home: str, name: str, warning: str) -> int:
    job = Job.own()
    try:
        if job is None:
            raise BadInput("this runs only as a batch job. Use `regsweep submit --slurm`.")
        return Supervisor(Home(Path(home)).sweep(name), job, int(warning)).run()
    except BadInput as error:
        _say(f"error: {error}")
        return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
