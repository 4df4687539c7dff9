"""This module manages a cluster's sweeps from any machine that reaches its Jobs API."""

import contextlib
import dataclasses
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path

from rich import progress
from rich.console import Console

from sweeps.cluster.answers import MARK, Answer, Question
from sweeps.cluster.jobs import Job, Jobs
from sweeps.cluster.ssh import Ssh
from sweeps.errors import BadInput, SweepFailed, listing, suggestion
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import Listed, Snapshot
from sweeps.ledger.tracked import Tracked

_POLL_SECONDS = 1


@dataclasses.dataclass(frozen=True)
class Remote:
    """Manages the sweeps of one cluster, which `flags` select on the command line."""

    jobs: Jobs
    label: str
    flags: list[str]
    ssh: Ssh | None = None

    def job(self, name: str) -> Job:
        jobs = self.jobs.latest()
        if name not in jobs:
            raise self._unknown(name, list(jobs))
        return jobs[name]

    def follow(self, job: Job) -> Iterator[str]:
        """Yield each new piece of the job's log, until the job has ended."""
        seen = 0
        while True:
            has_ended = self.jobs.get(job.id).ended
            log = self.jobs.log(job.id)
            yield log[seen:]
            if has_ended:
                return
            seen = len(log)
            time.sleep(_POLL_SECONDS)

    def listed(self) -> list[Listed]:
        """List the cluster's sweeps, including those whose jobs have not made a ledger."""
        jobs = self.jobs.latest()
        found = {s.name: s for s in self._ask("list").listed}
        for name, job in jobs.items():
            if not job.ended or (job.failure and name not in found):
                state = {"state": "failed" if job.ended else "running"}
                found[name] = found.get(name, Listed(name=name)).model_copy(update=state)
        return list(found.values())

    def sweep(self, name: str) -> tuple[Snapshot | None, Job | None]:
        """Return the sweep and its latest job. The sweep is None until a job has read the data."""
        job = self.jobs.latest().get(name)
        answer = self._ask("show", name)
        sweep = self._snapshot(name, answer)
        if sweep is None:
            if job is None or (job.ended and not job.failure):
                raise self._unknown(name, answer.names)
            return None, job
        if job and not job.ended:
            # Its driver may not have reached the ledger yet.
            status = sweep.status.model_copy(update={"conclusion": None, "error": None})
            sweep = dataclasses.replace(sweep, state="running", status=status)
        return sweep, job

    def stored(self, name: str) -> Snapshot | None:
        """Return the sweep of this name, if the head has one."""
        return self._snapshot(name, self._ask("show", name))

    def _snapshot(self, name: str, answer: Answer) -> Snapshot | None:
        if answer.shown is None:
            return None
        folder = Home(Path(answer.home)).sweep(name)
        return Snapshot(folder, tracked=answer.tracked, cluster=self.flags, **dict(answer.shown))

    def download(self, name: str, file: Path) -> Tracked | None:
        """Copy the sweep's archive into `file`, and return where the head tracks the sweep."""
        with self._asking("pull", name) as (answer, helper):
            offered = answer.offered
            if offered is None:
                job = self.jobs.latest().get(name)
                if job and not job.ended:
                    raise BadInput(f"the sweep {name!r} is starting, and has nothing to pull yet.")
                raise self._unknown(name, answer.names)
            digest = hashlib.sha256()
            with file.open("wb") as sink, _progress_bar() as bar:
                task = bar.add_task("Pulling", total=offered.size)
                for chunk in self.jobs.chunks(str(helper.node), offered.name):
                    digest.update(chunk)
                    bar.advance(task, sink.write(chunk))
        if digest.hexdigest() != offered.sha256:
            raise SweepFailed(
                f"{name!r} was damaged on its way from {self.label}: its checksum differs. Nothing "
                "here was changed. Pull it again."
            )
        return answer.tracked

    def check_may_submit(self, name: str) -> list[str]:
        """Raise BadInput if the name is another person's, and return the head's sweeps."""
        return self._ask("may-submit", name).names

    def delete(self, name: str) -> None:
        job = self.jobs.latest().get(name)
        if job and not job.ended:
            raise BadInput(f"the sweep {name!r} is running. Stop it first.")
        names = self._ask("delete", name).names
        if name not in names and not job:
            raise self._unknown(name, names)
        while job:
            self.jobs.forget(job.id)
            job = self.jobs.latest().get(name)

    def why_failed(self, job: Job) -> str:
        if job.failure and job.failure.startswith("requirements: "):
            return job.failure
        log = self.jobs.log(job.id).strip()
        if "error: " in log:
            return log.rpartition("error: ")[2]
        cause = (log or job.failure or "it was stopped").splitlines()[-1]
        lacking = "ModuleNotFoundError" in cause or "python: not found" in cause
        advice = ". The `python` of each node needs regsweep's dependencies."
        return cause + advice if lacking else cause

    def _ask(self, question: Question, *name: str) -> Answer:
        with self._asking(question, *name) as (answer, _):
            return answer

    @contextlib.contextmanager
    def _asking(self, question: Question, *name: str) -> Iterator[tuple[Answer, Job]]:
        """Run a short job on the head, and yield the answer in its log. The job ends afterwards."""
        id_ = self.jobs.start(["answer", question, "--", *name])
        try:
            while True:
                job = self.jobs.get(id_) if question == "pull" else self.jobs.wait(id_)
                line, is_whole, _ = self.jobs.log(id_).partition(MARK)[2].partition("\n")
                if is_whole:
                    break
                if job.ended:
                    raise SweepFailed(f"{self.label} could not answer: {self.why_failed(job)}")
                time.sleep(_POLL_SECONDS / 4)
            answer = Answer.model_validate_json(line)
            if answer.error:
                raise BadInput(f"on {self.label}: {answer.error}")
            yield answer, self.jobs.get(id_)
        finally:
            self.jobs.stop(id_)
            self.jobs.forget(id_)

    def _unknown(self, name: str, names: list[str]) -> BadInput:
        others = f"Its sweeps are {listing(names)}." if names else "It has none."
        return BadInput(f"{self.label} has no sweep {name!r}.{suggestion(name, names)} {others}")


def _progress_bar() -> progress.Progress:
    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
    return progress.Progress("{task.description}", *columns, console=Console(stderr=True))
