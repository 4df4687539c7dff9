"""`srun` runs this module on each node: `python -m MODULE HEAD SHARED_FOLDER CPUS MODULE...`.

It joins the Ray at HEAD with what Slurm has granted here, until its standard input closes.
"""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from sweeps.executors.allocation import Grant
from sweeps.executors.ray_tune.local import LocalRay
from sweeps.executors.ray_tune.on_slurm import SHARED_NODE, address_towards, node_options
from sweeps.system.environment import variables
from sweeps.system.scratch import remove_abandoned

# A worker notices within this time that its node has ended.
_SECONDS_FOR_WORKERS = 0.5


def serve(head: str, shared: str, cpus: str, *modules: str) -> None:
    if not Path(shared).is_dir():
        sys.exit(f"this node cannot see {shared}. Use a --home on a disk that all nodes share.")
    grant = Grant.here()
    options = node_options(grant) | {"node_ip_address": address_towards([head.rpartition(":")[0]])}
    ray = LocalRay(int(cpus), modules, verbose=False, token=os.environ["RAY_AUTH_TOKEN"])
    workers = grant.cpus // int(cpus)
    with variables({**SHARED_NODE, **grant.variables()}), ray, ray.joined(head, workers, options):
        sys.stdin.read()


def _leave(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, _leave)
    try:
        serve(*sys.argv[1:])
    finally:
        # Slurm ends all processes with the step, so it lasts until interrupted trials are shelved.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(_SECONDS_FOR_WORKERS)
        remove_abandoned(Path(tempfile.gettempdir()))
