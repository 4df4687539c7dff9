"""Ends what is left of a local Ray once its driver is done with it, or has been killed.

Run as a script, `janitor.py DRIVER_PID SCRATCH`, until its standard input closes. Left alone,
Ray's agents would outlive their driver by a minute, and its folder would stay for good.
"""

import contextlib
import shutil
import sys
import threading

import psutil

_POLL_SECONDS = 0.5
# Set to the scratch folder for the processes that Ray starts.
MARK = "REGSWEEP_RAY"


def ray_processes(driver: psutil.Process, scratch: str) -> set[psutil.Process]:
    """The driver's children that were given this scratch folder, and their descendants."""
    found = set()
    with contextlib.suppress(psutil.Error):
        for child in driver.children():
            with contextlib.suppress(psutil.Error):
                if child != psutil.Process() and scratch in " ".join(child.cmdline()):
                    # Looking for descendants is slow, and only the raylet has any.
                    found |= {
                        child,
                        *(child.children(recursive=True) if child.name() == "raylet" else ()),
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
    seen |= {p for p in marked if (p.info["environ"] or {}).get(MARK) == scratch}
    for process in seen:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
