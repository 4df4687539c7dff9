"""Checks a sweep on the login node, stores it, and submits the batch job that runs it."""

import argparse
import contextlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence

from sweeps.driver.budget import is_enough
from sweeps.driver.finished import check_and_restore
from sweeps.driver.opening import opened
from sweeps.driver.plan import make_plan
from sweeps.driver.project import carried_on
from sweeps.driver.resuming import recorded_header, same_sweep
from sweeps.errors import BadInput
from sweeps.executors.allocation import in_allocation
from sweeps.ledger.backup import Backup
from sweeps.ledger.batch import Submission
from sweeps.ledger.buckets import with_downloads
from sweeps.ledger.home import SweepFolder
from sweeps.spec.request import Request
from sweeps.system.slurm import Job, seconds_of
from sweeps.tracking.store import Store

_SUPERVISOR = "sweeps.cluster.slurm.supervisor"
# The job is warned a tenth of its time before the end, within these bounds in seconds.
_LEAST_WARNING = 10
_MOST_WARNING = 300
_USUAL_WARNING = 60
# These say how to reach Slurm. Its other variables describe the job that this process is in.
_OF_THE_SITE = ("SLURM_CLUSTERS", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")


def submit(
    request: Request, folder: SweepFolder, options: str, say: Callable[[str], None]
) -> Job | None:
    """Submit the sweep, or return None if it has finished already."""
    words = _words(options)
    with request.origin.named_in_errors():
        store = Store.chosen(folder.home, request.spec.tracking.uri, request.paths.folder)
        request = with_downloads(request, folder.home)
        Backup(request.spec.storage, folder, say).restore()
    stored = same_sweep(request, folder)
    if stored:
        request = carried_on(request, stored, say)
        if is_enough(stored, request.spec):
            check_and_restore(request, stored, say)
            return None
    plan = make_plan(request, folder.home, recorded_header(folder), place="slurm")
    for text in (*plan.header.subject.warnings, *plan.header.notes) if not stored else ():
        say(text)
    batch = folder.batch
    with contextlib.ExitStack() as undoing:
        with folder.driving():
            if not folder.ledger.exists():
                undoing.callback(shutil.rmtree, folder.path, ignore_errors=True)
            batch.path.mkdir(exist_ok=True)
            batch.submitting.touch()
            undoing.callback(batch.submitting.unlink, missing_ok=True)
            batch.script.write_text(batch_script(folder, words))
        # The job comes first, so that an option that sbatch refuses leaves the sweep as it was.
        job = Job.submit(batch.script, words, _variables(request, store))
        undoing.callback(job.cancel)
        with opened(request, plan, folder, store.public_uri):
            batch.write(Submission(job=job, options=options))
        undoing.pop_all()
    batch.submitting.unlink(missing_ok=True)
    return job


def batch_script(folder: SweepFolder, options: Sequence[str]) -> str:
    """Write the script. The user's options go on sbatch's command line, and so override its own."""
    log = str(folder.batch.log)
    # Slurm's own messages, as on a lack of memory, go to the same log if its path can be written.
    output = os.devnull if re.search(r'["\\\n]', log) else log.replace("%", "%%")
    name = re.sub(r"[^\w.-]", "_", folder.name)
    warning = str(_warning_seconds(options))
    command = [sys.executable, "-P", "-m", _SUPERVISOR, str(folder.home.path), folder.name, warning]
    lines = [
        "#!/bin/sh",
        f"#SBATCH --job-name=regsweep-{name}",
        f'#SBATCH --output="{output}"',
        "#SBATCH --open-mode=append",
        "#SBATCH --requeue",
        f"#SBATCH --signal=B:USR1@{warning}",
        f"# It was submitted with these options: {shlex.join(options)!r}",
        "trap '' USR1",
        f"exec {shlex.join(command)} >>{shlex.quote(log)} 2>&1",
    ]
    return "\n".join(lines) + "\n"


def _words(options: str) -> list[str]:
    try:
        return shlex.split(options)
    except ValueError as error:
        raise BadInput(f"--slurm: {str(error).lower()}. Correct its quotes.") from None


def _warning_seconds(options: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-t", "--time", nargs="?")
    limit = seconds_of(parser.parse_known_args(options)[0].time or "")
    return min(max(limit // 10, _LEAST_WARNING), _MOST_WARNING) if limit else _USUAL_WARNING


def _variables(request: Request, store: Store) -> dict[str, str]:
    """Give the job this environment, and in it the secrets that the sweep's folder never holds."""
    variables = {**os.environ, **request.secrets}
    variables.pop("RAY_ADDRESS", None)
    if store.uri != store.public_uri:
        variables["MLFLOW_TRACKING_URI"] = str(store.uri)
    if in_allocation():
        of_job = {name for name in variables if name.startswith("SLURM")} - {*_OF_THE_SITE}
        return {name: x for name, x in variables.items() if name not in of_job}
    return variables
