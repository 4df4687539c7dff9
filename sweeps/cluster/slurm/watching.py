"""Follows and stops a sweep's batch job from the login node."""

import codecs
import shutil
import time
from collections.abc import Iterator

from sweeps.errors import BadInput
from sweeps.ledger.batch import Batch

_SECONDS_BETWEEN_READS = 0.5
# Slurm's controller serves a whole cluster, so it is asked seldom.
_SECONDS_BETWEEN_QUERIES = 5
_SECONDS_TO_END = 120


def read_log(batch: Batch, follow: bool, offset: int = 0) -> Iterator[str]:
    """Yield the log of all allocations and, to `follow` it, what is added until the job ends."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    next_query = 0.0
    while True:
        if follow and time.monotonic() >= next_query:
            follow = not _has_ended(batch)
            next_query = time.monotonic() + _SECONDS_BETWEEN_QUERIES
        if batch.log.exists():
            # On NFS, what another machine has added shows only when the file is opened anew.
            with batch.log.open("rb") as log:
                log.seek(offset)
                yield decoder.decode(log.read())
                offset = log.tell()
        if not follow:
            return
        time.sleep(_SECONDS_BETWEEN_READS)


def stop(batch: Batch) -> bool:
    """Cancel the job for good, and wait for its end. Return False if it had ended already."""
    job = batch.look_up()
    if job and job.trouble:
        raise BadInput(job.text)
    if job is None or job.state == "ended":
        return False
    batch.update(is_stopped=True)
    job.submission.job.cancel()
    deadline = time.monotonic() + _SECONDS_TO_END
    while time.monotonic() < deadline:
        time.sleep(1)
        now = batch.look_up()
        if now is None or now.state == "ended":
            break
        # It may have been requeued just as it was cancelled.
        if now.state == "waiting":
            job.submission.job.cancel()
    return True


def _has_ended(batch: Batch) -> bool:
    job = batch.look_up()
    if job and job.trouble:
        # A busy controller will answer again.
        return not shutil.which("squeue")
    return job is None or job.state == "ended"
