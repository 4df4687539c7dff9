"""The mirror process runs this module: `python -m sweeps.tracking.mirror_main HOME NAME`.

It imports MLflow while the driver starts, and reads commands as lines on standard input:

1. the store's URI, as JSON. It answers whether the sweep may use that store;
2. `begin`, once the ledger exists;
3. `finish`, to bring MLflow up to date and exit, with status 0 if that worked.

When its input closes, as it does if the driver is killed, it only closes the sweep's run.
"""

import contextlib
import importlib
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from filelock import FileLock, Timeout

from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home, SweepFolder
from sweeps.system.environment import collect_rarely, variables
from sweeps.tracking.mirror_process import NOT_MIRRORED
from sweeps.tracking.store import Store

_POLL_SECONDS = 0.3
_RETRY_SECONDS = 15
# So long after the ledger's last change, the store is left alone until the next one.
_SECONDS_UNTIL_QUIET = 10
# Training comes first. Beside a busy worker, this leaves the mirror a tenth of the core.
_NICENESS = 10
_ONE_SHORT_TRY = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "3"}


class MirrorLoop:
    """Keeps MLflow up to date with the ledger, and retries after errors until told to finish."""

    def __init__(self, folder: SweepFolder, store: Store) -> None:
        self._folder = folder
        self._store = store
        self._warned = False
        self._begun = threading.Event()
        self._ending = threading.Event()
        self._abandoned = threading.Event()

    def read_commands(self) -> None:
        for command in sys.stdin:
            if command.strip() == "begin":
                self._begun.set()
            else:
                self._ending.set()
        if not self._begun.is_set():
            os._exit(NOT_MIRRORED)
        self._abandoned.set()
        self._ending.set()

    def run(self) -> bool:
        """Mirror the ledger until the end, and return whether MLflow is then up to date."""
        # The driver waits for this answer, unless the store is yet to be made.
        is_new = self._store.file and not self._store.file.exists()
        _send_to_driver(refusal=None if is_new else self._refusal())
        os.nice(_NICENESS)
        self._prepare()
        self._begun.wait()
        lock = FileLock(self._folder.path / "mirror.lock")
        while not self._abandoned.is_set():
            last_try = self._ending.is_set()
            try:
                with lock.acquire(timeout=_POLL_SECONDS), Ledger(self._folder.ledger) as ledger:
                    return self._mirror(ledger)
            except Timeout:
                continue
            except Exception as error:
                self._warn(error)
            if last_try:
                break
            self._ending.wait(_RETRY_SECONDS)
        return False

    def _prepare(self) -> None:
        """Do what needs no ledger, as soon as a core is free."""
        from sweeps.tracking.client import empty_store
        from sweeps.tracking.export import SCRIPT
        from sweeps.tracking.vendoring import sources_for

        importlib.import_module("sweeps.tracking.mirror")
        sources_for(SCRIPT)
        if self._store.file and not self._store.file.exists():
            with contextlib.suppress(Exception):  # It is tried again, and reported then.
                empty_store()

    def _refusal(self) -> str | None:
        """Return why the store can never take this sweep, or None if it may."""
        from sweeps.tracking.client import UnfitStore, check_experiment, connect

        try:
            with variables(_ONE_SHORT_TRY), self._store.turn():
                check_experiment(connect(self._store), self._store, self._folder.name)
        except UnfitStore as error:
            return str(error)
        except Exception as error:
            self._warn(error)
        return None

    def _mirror(self, ledger: Ledger) -> bool:
        from sweeps.tracking.mirror import Mirror

        with self._store.turn():
            mirror = Mirror(self._folder, ledger, self._store)
        written, seen_at = 0, 0.0
        while not self._ending.wait(_POLL_SECONDS):
            if self._folder.ledger.stat().st_mtime_ns != written:
                written, seen_at = self._folder.ledger.stat().st_mtime_ns, time.monotonic()
            if time.monotonic() - seen_at < _SECONDS_UNTIL_QUIET:
                with self._store.turn():
                    mirror.catch_up(self._abandoned.is_set)
        with self._store.turn():
            caught_up = mirror.catch_up(self._abandoned.is_set) and not self._abandoned.is_set()
            mirror.close(caught_up)
        return caught_up

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            _send_to_driver(
                warning=f"MLflow at {self._store.label} is not being updated: "
                f"{self._store.cause_of(error)}. "
                "The sweep loses nothing; `regsweep sync` catches up later."
            )
        self._warned = True


def _send_to_driver(**message: str | None) -> None:
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps(message), flush=True)


def main(home: str, name: str) -> bool:
    # A job that is stopped signals all its processes, and there are still runs to close.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    collect_rarely()
    store = Store(Home(Path(home)), json.loads(sys.stdin.readline() or "null"))
    os.environ.update(store.login)
    loop = MirrorLoop(store.home.sweep(name), store)
    threading.Thread(target=loop.read_commands, daemon=True).start()
    return loop.run()


if __name__ == "__main__":
    # All is committed, and unloading MLflow would keep the driver waiting for half a second.
    os._exit(0 if main(*sys.argv[1:]) else NOT_MIRRORED)
