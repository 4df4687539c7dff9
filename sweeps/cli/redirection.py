"""This module records the files into which the shell sends a command's output: `> log.txt`."""

import argparse
import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence

from sweeps.ledger.home import Home
from sweeps.ledger.outputs import HEAD_BYTES, OwnOutputs, redirected_files, teed_files

_SECONDS_BETWEEN_LOOKS = 0.1


@contextlib.contextmanager
def recording_redirections(arguments: Sequence[str]) -> Iterator[None]:
    """Record them from the start, since a kill may come at any moment, and again at the end."""
    logs = redirected_files() | teed_files()
    # What a job on a cluster's head prints goes into Ray's own logs.
    if not logs or "head" in arguments[:1]:
        yield
        return
    outputs = OwnOutputs(_home_in(arguments))
    finished = threading.Event()

    def watch() -> None:
        """Record the files once there is a home, and again as the bytes that identify them come."""
        noted_sizes: list[int] = []
        while set(noted_sizes) != {HEAD_BYTES} and not finished.wait(_SECONDS_BETWEEN_LOOKS):
            with contextlib.suppress(OSError):
                sizes = [min(log.stat().st_size, HEAD_BYTES) for log in logs]
                if sizes != noted_sizes and outputs.can_record():
                    noted_sizes = sizes
                    for log in logs:
                        outputs.note(log, is_growing=True)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        # `tee` may write on for a moment, so its files are settled by their next reader.
        redirected = redirected_files()
        for log in logs | redirected:
            outputs.note(log, is_growing=log not in redirected)


def _home_in(arguments: Sequence[str]) -> Home:
    """Find the command's home before it is parsed, since parsing may already print and exit."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--home", nargs="?")
    return Home.find(parser.parse_known_args(arguments)[0].home)
