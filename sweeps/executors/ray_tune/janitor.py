"""This script kills what is left of a local Ray once its driver has finished or been killed.

`janitor.py DRIVER_PID SCRATCH` watches the driver until its standard input closes. Without it,
Ray's agents would outlive their driver by a minute, and Ray's folder would never be removed.
"""

import contextlib
import shutil
import sys
import threading

import psutil

_POLL_SECONDS = 0.5
# Set to the scratch folder for the processes that Ray starts.
SCRATCH_VARIABLE = "REGSWEEP_RAY"


def ray_processes(driver: psutil.Process, scratch: str) -> set[psutil.Process]:
    """Return the driver's children that were given this scratch folder, and their descendants."""
    found = set()
    with contextlib.suppress(psutil.Error):
        for child in driver.children():
            with contextlib.suppress(psutil.Error):
                if child != psutil.Process() and scratch in " ".join(child.cmdline()):
                    # Looking for descendants is slow, and only two of these have any.
                    has_more = child.name() == "raylet" or "serve" in child.cmdline()
                    found |= {
                        child,
                        *(child.children(recursive=True) if has_more else ()),
                    }
    return found


def main(driver_pid: str, scratch: str) -> None:
    reader = threading.Thread(target=sys.stdin.read)
    reader.start()
    seen: set[psutil.Process] = set()
    with contextlib.suppress(psutil.NoSuchProcess):
        driver = psutil.Process(int(driver_pid))
        while reader.is_alive():
            seen |= ray_processes(driver, scratch)
            reader.join(_POLL_SECONDS)
    # These started too late to be seen. Workers overwrite their environment with their title.
    marked = psutil.process_iter(["environ"])
    seen |= {p for p in marked if (p.info["environ"] or {}).get(SCRATCH_VARIABLE) == scratch}
    for process in seen:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
