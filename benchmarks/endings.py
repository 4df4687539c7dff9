"""Run short sweeps of a script in a row on a busy machine, and count those that give a result.

    python benchmarks/endings.py [--sweeps 100] [--busy CORES]

Each sweep has two trials that take no time, so nearly all of it is starting and stopping Ray.
Exits with 1 unless every sweep ends with its result.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from processes import REGSWEEP

TRIALS = 2
SWEEP = f"""\
command: [{json.dumps(sys.executable)}, train.py, "{{x}}"]
params:
  x: {{min: -5, max: 5}}
search: {{trials: {TRIALS}, metric: loss}}
"""
SCRIPT = """\
import sys

print(f"loss={(float(sys.argv[1]) - 1) ** 2}")
"""
# It ends with its parent, so that a killed benchmark leaves no core busy.
SPIN = """\
import os, sys

while os.getppid() == int(sys.argv[1]):
    pass
"""
SECONDS_TO_END = 600


@contextlib.contextmanager
def busy(cores: int) -> Iterator[None]:
    """Keep so many cores busy within the block."""
    command = [sys.executable, "-c", SPIN, str(os.getpid())]
    with contextlib.ExitStack() as spinning:
        for _ in range(cores):
            process = spinning.enter_context(subprocess.Popen(command))
            spinning.callback(process.kill)
        yield


def fault_of_one_sweep() -> str | None:
    """Run a sweep in a new folder, and say what went wrong unless it ended with its result."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(SWEEP)
        Path(folder, "train.py").write_text(SCRIPT)
        command = [REGSWEEP, "run", "sweep.yaml", "--json"]
        try:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, timeout=SECONDS_TO_END
            )
        except subprocess.TimeoutExpired:
            return f"it had not ended after {SECONDS_TO_END} s"
    if done.returncode != 0:
        return f"exit code {done.returncode}\n{done.stderr}"
    if not is_whole_result(done.stdout):
        return f"no whole result\n{done.stdout}{done.stderr}"
    return None


def is_whole_result(output: str) -> bool:
    try:
        result = json.loads(output)
    except json.JSONDecodeError:
        return False
    states = [trial["state"] for trial in result["trials"]]
    return result["best"] is not None and states == ["complete"] * TRIALS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=100)
    parser.add_argument("--busy", type=int, default=os.cpu_count(), help="cores to keep busy")
    options = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.pop("REGSWEEP_HOME", None)

    with_result = 0
    with busy(options.busy):
        for number in range(1, options.sweeps + 1):
            start = time.perf_counter()
            fault = fault_of_one_sweep()
            seconds = time.perf_counter() - start
            if fault is None:
                with_result += 1
            print(f"sweep {number}, {seconds:.1f} s: {fault or 'result'}", flush=True)
    print(f"{with_result} of {options.sweeps} sweeps ended with their result.")
    if with_result < options.sweeps:
        sys.exit(1)


if __name__ == "__main__":
    main()
