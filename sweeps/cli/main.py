"""This module runs the `regsweep` process, and sets its signal handlers and exit codes."""

import contextlib
import gc
import os
import signal
import sqlite3
import sys
import threading

from sweeps.errors import BadInput, SweepFailed
from sweeps.system.environment import HASH_SEED, check_platform, collect_rarely

# A library may swallow the interruption, or be slow to shut down. Dying is safe at any moment.
_SECONDS_TO_STOP = 4


def _restart_with_hash_seed() -> None:
    """Replace this process by one with the workers' hash seed, which Python reads only at start."""
    # Another program that calls `main` must not be run twice.
    is_ours = sys.argv[0].endswith(("regsweep", f"sweeps{os.sep}__main__.py"))
    if is_ours and not HASH_SEED.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | HASH_SEED)


def main() -> None:
    _restart_with_hash_seed()
    collect_rarely()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    received: list[int] = []
    arguments = sys.argv[1:]

    def interrupt(number: int, frame: object) -> None:
        if not received:
            received.append(number)
            resume = " Finished trials are kept: run the same command to resume."
            os.write(2, f"\nInterrupted.{resume if 'run' in arguments else ''}\n".encode())
            deadline = threading.Timer(_SECONDS_TO_STOP, os._exit, [128 + number])
            deadline.daemon = True
            deadline.start()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    recording = contextlib.ExitStack()
    try:
        check_platform()
        from sweeps.cli.redirection import recording_redirections

        recording.enter_context(recording_redirections(arguments))
        from sweeps.cli.app import app

        app()
    except (BadInput, SweepFailed, OSError, sqlite3.OperationalError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
    finally:
        recording.close()
        gc.freeze()  # This spares the interpreter a second of tidying on its way out.
        if received:
            sys.exit(128 + received[0])
