"""Checks the engine on a GPU, times it there, and writes a file to send with a bug report.

    python -m benchmarks.gpu [regsweep-gpu.json]

Run it in a checkout. It needs only torch and numpy, and starts nothing new after six minutes. The
file names the GPU and the libraries' versions, and holds any tracebacks.
"""

import contextlib
import json
import platform
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks import stacking
from tests.regmodels.gpu_checks import CHECKS, later_steps_within

SECONDS_FOR_CHECKS, SECONDS_IN_ALL = 240, 360


@contextlib.contextmanager
def never_waiting(*step: object) -> Iterator[None]:
    """Make it an error for the host to wait for the GPU."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def check(file: Path, epochs: int = 10) -> bool:
    """Write the file anew after each result, so that a crash leaves the earlier ones."""
    start, passed, failed, times = time.monotonic(), [], {}, []

    def save() -> None:
        report = {
            "gpu": str(torch.cuda.get_device_properties(0)),
            "versions": [platform.python_version(), torch.__version__, np.__version__],
            "passed": passed,
            "failed": failed,
            "not run": [name for name in CHECKS if name not in (*passed, *failed)],
            "stacking": times,
        }
        file.write_text(json.dumps(report, indent=1))

    for name, one in CHECKS.items():
        if time.monotonic() - start > SECONDS_FOR_CHECKS:
            break
        try:
            with later_steps_within(never_waiting):
                one()
            passed.append(name)
        except Exception:
            failed[name] = traceback.format_exc()
        save()
    print(f"Of {len(CHECKS)} checks, {len(passed)} passed and {len(failed)} failed.", flush=True)
    try:
        for line in stacking.lines("cuda", "float32", epochs):
            print(line, flush=True)
            times.append(line)
            save()
            if time.monotonic() - start > SECONDS_IN_ALL:
                break
    except Exception:
        failed["stacking"] = traceback.format_exc()
    save()
    return not failed


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit(f"error: torch {torch.__version__} finds no GPU that it can use.")
    is_sound = check(output := Path(*sys.argv[1:2] or ["regsweep-gpu.json"]))
    print(f"Wrote {output}.")
    sys.exit(not is_sound)
