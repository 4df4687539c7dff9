"""The follower's own process: `python -m sweeps.store.follow HOME NAME`.

It imports MLflow while the driver starts, waits for a line on standard input, and mirrors the
ledger until that input closes, which it also does when the driver is killed. Its one line of
output, if any, is a warning.
"""

import contextlib
import importlib
import json
import os
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from sweeps.environment import collect_rarely
from sweeps.store.home import Home, SweepFolder
from sweeps.store.ledger import Ledger
from sweeps.store.tracking import without_credentials

_POLL_SECONDS = 0.3
_RETRY_SECONDS = 15


def follow(folder: SweepFolder, ledger: Ledger, uri: str | None, done: threading.Event) -> None:
    from sweeps.store.mirror import Mirror

    def interrupted() -> bool:
        """The driver waits only briefly now, and the rest can be mirrored at its next start."""
        status = ledger.status()
        return status.state == "interrupted" and status.changed > began

    began, warned = ledger.status().changed, False
    while True:
        last_try = done.is_set()
        try:
            mirror = Mirror(folder, ledger, uri)
            while not done.wait(_POLL_SECONDS):
                mirror.catch_up(interrupted)
            mirror.close(mirror.catch_up(interrupted))
            return
        except Exception as error:
            if not warned:
                _warn(uri, error)
            warned = True
        if last_try:
            return
        done.wait(_RETRY_SECONDS)


def _warn(uri: str | None, error: Exception) -> None:
    cause = " ".join(str(error).split())
    if uri and (credentials := urlsplit(uri).netloc.rpartition("@")[0]):
        cause = cause.replace(f"{credentials}@", "")
    if "Max retries exceeded" in cause or "timeout exception" in cause:
        cause = "it does not answer"
    with contextlib.suppress(BrokenPipeError):
        print(
            f"MLflow at {without_credentials(uri) or 'the embedded store'} is not being updated: "
            f"{cause[:300]}. The sweep loses nothing; `regsweep sync` catches up later.",
            flush=True,
        )


def main(home: str, name: str) -> None:
    collect_rarely()
    importlib.import_module("sweeps.store.mirror")
    if not (order := sys.stdin.readline()):
        return
    done = threading.Event()

    def wait_for_driver() -> None:
        sys.stdin.read()
        done.set()

    threading.Thread(target=wait_for_driver, daemon=True).start()
    folder = Home(Path(home)).sweep(name)
    with FileLock(folder.path / "mirror.lock"), Ledger(folder.ledger) as ledger:
        follow(folder, ledger, json.loads(order), done)


if __name__ == "__main__":
    main(*sys.argv[1:])
    # All is committed, and unloading MLflow would keep the driver waiting for half a second.
    os._exit(0)
