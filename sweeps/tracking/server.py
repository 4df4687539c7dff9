"""This module runs MLflow's server over a local store, on loopback."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sweeps.errors import BadInput, SweepFailed
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.tracking.pages import offer_application
from sweeps.tracking.store import Store

HOST = "127.0.0.1"
DEFAULT_PORT = 5000
# Opened so, the embedded store is safe beside a writer whose locks this machine does not see.
_READ_ONLY = "sqlite:///file:mlflow.db?mode=ro&uri=true"


@contextlib.contextmanager
def serving(store: Store, port: int | None) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Run the server within the block. Yield its URL, once it answers, and its process."""
    port = free_port(port)
    if store.uri or not store.home.mlflow_database.exists():
        _check(store)
    log = store.home.path / "ui.log"
    with tempfile.TemporaryDirectory(prefix="regsweep-ui-") as plugins:
        server = _start(store, port, log, Path(plugins))
        try:
            while not _is_healthy(port):
                if server.poll() is not None:
                    raise SweepFailed(f"MLflow's server did not start; its output is in {log}.")
                time.sleep(0.2)
            yield f"http://{HOST}:{port}", server
        finally:
            _end(server)


def _start(store: Store, port: int, log: Path, plugins: Path) -> subprocess.Popen[bytes]:
    home = store.home
    is_read_only = store.is_written_elsewhere
    python_path = filter(None, [os.environ.get("PYTHONPATH"), str(plugins)])
    options = {
        "--app-name": offer_application(plugins),
        "--artifacts-destination": str(home.mlflow_database.with_name("served-artifacts")),
        "--host": HOST,
        "--port": str(port),
        # With its default workers and its background jobs, the server takes 2.6 GB.
        "--workers": "1",
    }
    settings = {
        # In the environment, other users of this machine cannot see its password.
        "MLFLOW_BACKEND_STORE_URI": _READ_ONLY if is_read_only else store.address,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONPATH": os.pathsep.join(python_path),
    }
    flags = [f"{name}={value}" for name, value in options.items()]
    with log.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "mlflow", "server", *flags],
            env={**os.environ, **PRIVATE_MLFLOW, **settings},
            cwd=home.mlflow_database.parent if is_read_only else home.path,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def _end(server: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(5)
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()


def _check(store: Store) -> None:
    """Connect once, since the server would migrate an old store, and retry a refused login."""
    with variables(PRIVATE_MLFLOW):
        from sweeps.tracking.client import connect

        try:
            with store.turn():
                connect(store)
        except Exception as error:
            raise BadInput(f"{store.label} cannot be served: {store.cause_of(error)}.") from None


def free_port(asked: int | None) -> int:
    """Return the port asked for if it is free. With None, prefer MLflow's default port."""
    for port in [DEFAULT_PORT, 0] if asked is None else [asked]:
        with contextlib.suppress(OSError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise BadInput(f"--port {asked}: this port is taken. Choose another, or leave it out.")


def _is_healthy(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError:
            return False
