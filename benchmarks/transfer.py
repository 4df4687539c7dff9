"""The time and the memory of `regsweep pull`, for a small sweep and for one of 1 GB.

    python -m benchmarks.transfer

It starts a Ray head on loopback, and adds random bytes to the sweep's files there.
"""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from tests.end_to_end.cluster.machines import new_cluster
from tests.end_to_end.commands import regsweep, start


def watch_pull(folder: Path, cluster) -> str:
    client, began = start(folder, "pull", "f", *cluster.flags, env=cluster.client_env), time.time()
    threading.Thread(target=client.communicate).start()
    here, everywhere = 0, 0
    while client.returncode is None:
        try:
            family = psutil.Process().children(recursive=True)
            everywhere = max(everywhere, sum(p.memory_full_info().pss for p in family))
            here = max(here, psutil.Process(client.pid).memory_info().rss)
        except psutil.Error:
            pass
        time.sleep(1)
    if client.returncode:
        sys.exit("The pull failed.")
    seconds = time.time() - began
    return f"{seconds:.0f} s, client {here / 1e9:.2f} GB, with the head {everywhere / 1e9:.2f} GB"


def main() -> None:
    with new_cluster() as cluster, tempfile.TemporaryDirectory() as name:
        cluster.start_head(1)
        (folder := Path(name)).joinpath("f.py").write_text("def f(params, seed): return 1")
        (folder / "f.yaml").write_text("objective: f.py:f\nparams: {x: [1, 2]}")
        regsweep(folder, "submit", "f.yaml", "--follow", *cluster.flags, env=cluster.client_env)
        print("small:", watch_pull(folder, cluster), flush=True)
        (files := cluster.folder / "regsweep-runs/sweeps/f/files").mkdir(exist_ok=True)
        with (files / "best.pt").open("wb") as file:
            for _ in range(1000):
                file.write(os.urandom(1_000_000))
        print("1 GB:", watch_pull(folder, cluster))


if __name__ == "__main__":
    main()
