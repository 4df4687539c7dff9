"""Starts a private Ray on the nodes of a Slurm allocation.

The head is where the driver is. If the allocation has other machines, it trains nothing, and one
`srun` starts a node on each. Those end when their standard input closes, so they end with the
driver however that dies. All ports are free ones, and every server wants this run's token.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from sweeps.errors import BadInput
from sweeps.executors import allocation
from sweeps.executors.allocation import Grant
from sweeps.executors.ray_tune.local import TOKEN, LocalRay
from sweeps.system.environment import variables
from sweeps.system.slurm import node_addresses

_NODE_MAIN = "sweeps.executors.ray_tune.slurm_node"
# Importing torch from a busy shared disk can take minutes.
_SECONDS_TO_JOIN = 600
_SECONDS_TO_LEAVE = 60
_OBJECT_STORE_SHARE = 0.3
_LEAST_OBJECT_STORE = 100 << 20
_LINES_IN_AN_ERROR = 8
# Ray would watch the memory of the whole node, and end our workers when other people fill it.
SHARED_NODE = {"RAY_memory_monitor_refresh_ms": "0"}


def node_options(grant: Grant) -> dict[str, Any]:
    """Tell Ray what it may use. It would take all that the machine has."""
    options: dict[str, Any] = {"num_cpus": grant.cpus, "num_gpus": grant.gpus}
    if grant.memory:
        shared = shutil.disk_usage("/dev/shm").free
        store = int(min(_OBJECT_STORE_SHARE * grant.memory, 0.9 * shared))
        options["object_store_memory"] = max(store, _LEAST_OBJECT_STORE)
        options["memory"] = max(grant.memory - store, 1)
    return options


def address_towards(hosts: Sequence[str]) -> str:
    """Find this machine's address on the network that leads to these hosts. Nothing is sent."""
    addresses = []
    for host in hosts:
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect((host, 1))
            addresses.append(probe.getsockname()[0])
    if not addresses:
        raise BadInput(f"the allocation's nodes cannot be reached from here: {', '.join(hosts)}.")
    # A node's own name may lead to its loopback, which serves only if all names do.
    return next((x for x in addresses if not x.startswith("127.")), "127.0.0.1")


class SlurmRay:
    """Entering it starts only the imports that workers on this machine will need."""

    def __init__(self, cpus: int, modules: Sequence[str], verbose: bool, shared: Path) -> None:
        """Each worker has so many `cpus`, and needs these `modules` and the folder `shared`."""
        self._is_here = allocation.is_all_here()
        self._head = LocalRay(cpus, modules if self._is_here else None, verbose)
        self._arguments = [str(shared), str(cpus), *modules]
        self._cpus = cpus
        self._srun: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self._head.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._head.__exit__(*exception)

    @contextlib.contextmanager
    def started(self) -> Iterator[Path]:
        """Start Ray on all nodes for the length of the block, and yield a scratch folder."""
        grant = Grant.here()
        if self._is_here:
            options = node_options(grant)
        else:
            options = node_options(Grant(0, 0, grant.memory))
            options["_node_ip_address"] = address_towards(node_addresses(allocation.node_list()))
        if "memory" in options:
            options["_memory"] = options.pop("memory")
        workers = options["num_cpus"] // self._cpus
        settings = {**SHARED_NODE, **(grant.variables() if self._is_here else {})}
        with (
            variables(settings),
            self._head.started(workers, options) as scratch,
            contextlib.nullcontext() if self._is_here else self._nodes(scratch),
        ):
            yield scratch

    def check(self) -> None:
        """Raise ConnectionError if the nodes have ended, as they do when the job is preempted."""
        if self._srun and self._srun.poll() is not None:
            lines = self._log.read_text(errors="replace").strip().splitlines()
            said = "".join(f"\n  {line}" for line in lines[-_LINES_IN_AN_ERROR:])
            raise ConnectionError(f"Ray has ended on the allocation's nodes.{said}")

    @contextlib.contextmanager
    def _nodes(self, scratch: Path) -> Iterator[None]:
        import ray

        count = allocation.node_count()
        self._log = scratch / "srun.log"
        self._srun = srun = self._start_srun(count, ray.get_runtime_context().gcs_address)
        assert srun.stdin
        try:
            deadline = time.monotonic() + _SECONDS_TO_JOIN
            while (joined := sum(node["Alive"] for node in ray.nodes()) - 1) < count:
                self.check()
                if time.monotonic() > deadline:
                    raise ConnectionError(
                        f"only {joined} of {count} nodes have joined. A firewall may keep them "
                        f"from {socket.gethostname()}. If that is a login node, use `regsweep "
                        "submit --slurm`."
                    )
                time.sleep(0.1)
            yield
        finally:
            srun.stdin.close()
            try:
                srun.wait(_SECONDS_TO_LEAVE)
            except subprocess.TimeoutExpired:
                srun.terminate()

    def _start_srun(self, count: int, address: str) -> "subprocess.Popen[bytes]":
        options = [
            f"--nodes={count}",
            f"--nodelist={allocation.node_list()}",
            "--ntasks-per-node=1",
            f"--ntasks={count}",
            # The step takes all that the job has on each node, beside any other step.
            "--whole",
            "--overlap",
            "--cpu-bind=none",
            "--mpi=none",
            "--export=ALL",
            "--job-name=regsweep",
            "--label",
            # The other nodes go on if one fails.
            "--no-kill",
            "--kill-on-bad-exit=0",
            "--wait=0",
        ]
        left_out = allocation.step_variables()
        inherited = {name: x for name, x in os.environ.items() if name not in left_out}
        try:
            with self._log.open("wb") as log:
                return subprocess.Popen(
                    [
                        "srun",
                        *options,
                        sys.executable,
                        "-P",
                        "-m",
                        _NODE_MAIN,
                        address,
                        *self._arguments,
                    ],
                    env=inherited | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": TOKEN},
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    process_group=0,
                )
        except FileNotFoundError:
            raise BadInput("there is no srun here, to reach the allocation's nodes.") from None
