"""This module starts a private Ray for one run, which stays on loopback and is removed after."""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from sweeps.errors import SweepFailed
from sweeps.executors.ray_tune import fork_server
from sweeps.executors.ray_tune.settings import WORKER_VARIABLES, ray_settings, ray_variables
from sweeps.executors.ray_tune.shutdown import shut_down_ray
from sweeps.system.environment import variables
from sweeps.system.ray_internals import join_as_node, keeping_signal_handlers, minimal_local_node
from sweeps.system.scratch import start_janitor

_START_ATTEMPTS = 3
# So many workers start with Ray. A small sweep would have no work for more.
_MOST_FIRST_WORKERS = 8
_WORKER_MODULE = "sweeps.executors.ray_tune.trainable"

_SETTINGS = {
    # Despite its name, 0 keeps Ray on 127.0.0.1 on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    # Workers get the same share of the processor as the driver and the mirror.
    "RAY_worker_niceness": "0",
    "RAY_enable_worker_prestart": "1",
    "RAY_prestart_worker_first_driver": "0",
    # The raylet closes its agents' standard input when it ends.
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",
    # Tune would set this for its workers, for the sake of PyTorch Lightning.
    "PL_DISABLE_FORK": "1",
    "RAY_enable_metrics_collection": "0",
}

# Ray reads the token once, so every Ray of this process shares it.
TOKEN = secrets.token_hex(32)


class LocalRay:
    """Manages one private Ray. Entering it starts only the imports that its workers need."""

    def __init__(
        self, cpus: int, modules: Sequence[str] | None, verbose: bool, token: str = TOKEN
    ) -> None:
        """Each worker has so many `cpus`, and will need these `modules`. None is for no workers."""
        self._modules = [] if modules is None else [_WORKER_MODULE, *modules]
        self._verbose = verbose
        self._inherited = {
            **_SETTINGS,
            **WORKER_VARIABLES,
            "RAY_AUTH_TOKEN": token,
            # Ray would set this only after the workers have imported NumPy.
            "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(cpus)),
        }

    def __enter__(self) -> Self:
        # Ray's sockets live below this folder, and their paths must stay under 104 characters.
        self._scratch = tempfile.mkdtemp(prefix="rs", dir=os.environ.get("RAY_TMPDIR", "/tmp"))
        self._inherited["RAY_TMPDIR"] = self._scratch
        self._janitor = start_janitor(Path(self._scratch))
        self._socket = str(Path(self._scratch, "forks"))
        # Elsewhere, system libraries do not survive a fork.
        is_forking = sys.platform == "linux" and self._modules
        self._forks = self._start_fork_server() if is_forking else None
        return self

    def _start_fork_server(self) -> "subprocess.Popen[bytes]":
        with ray_variables():
            return subprocess.Popen(
                [sys.executable, "-P", fork_server.__file__, "serve", self._socket, *self._modules],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if self._verbose else subprocess.DEVNULL,
                env=os.environ | self._inherited,
                process_group=0,
            )

    def __exit__(self, *exception: object) -> None:
        with self._janitor:
            if self._forks:
                with self._forks:
                    self._forks.kill()
            shutil.rmtree(self._scratch, ignore_errors=True)

    @contextlib.contextmanager
    def started(self, workers: int, options: Mapping[str, Any] | None = None) -> Iterator[Path]:
        """Start Ray for the length of the block, and yield a scratch folder.

        `options` go to `ray.init`. Without them, Ray gets the whole machine.
        """
        with variables(_SETTINGS), ray_settings(self._verbose), self._node(workers):
            try:
                with keeping_signal_handlers(), variables(self._inherited):
                    _start(self._verbose, options or _whole_machine())
                yield Path(self._scratch)
            finally:
                shut_down_ray()

    @contextlib.contextmanager
    def joined(self, head: str, workers: int, options: Mapping[str, Any]) -> Iterator[None]:
        """Be a node of the private Ray at `head`, for the length of the block."""
        with variables(self._inherited), ray_settings(self._verbose), self._node(workers):
            join_as_node(head, {"temp_dir": str(Path(self._scratch, "ray")), **options})
            yield

    def _node(self, workers: int) -> contextlib.AbstractContextManager[None]:
        launcher = []
        if self._forks and self._forks.stdout and self._forks.stdout.readline():
            launcher = [sys.executable, "-IS", fork_server.__file__, self._socket]
        return minimal_local_node(self._verbose, min(workers, _MOST_FIRST_WORKERS), launcher)


def _whole_machine() -> dict[str, Any]:
    from sweeps.executors.resources import this_machine

    machine = this_machine()
    return {"num_cpus": machine.cpus, "num_gpus": machine.gpus}


def _start(verbose: bool, options: Mapping[str, Any]) -> None:
    import ray

    for _ in range(_START_ATTEMPTS):
        try:
            ray.init(address="local", include_dashboard=False, log_to_driver=verbose, **options)
            return
        except Exception as error:
            # On a busy machine, Ray's processes can time out waiting for each other.
            cause = " ".join(str(error).split())
            shut_down_ray()
    raise SweepFailed(
        f"Ray did not start in {_START_ATTEMPTS} tries. The machine may be too busy: run the same "
        f"command again when it is not. Ray said: {cause:.300}"
    )
