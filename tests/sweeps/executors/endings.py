"""`endings.py CASE FOLDER` shuts Ray down while another thread frees its references.

It runs in a process of its own, since Ray answers a use of its destroyed core worker by exiting.
"""

import functools
import gc
import sys
import threading
from pathlib import Path

import pytest

import sweeps
from sweeps.executors.ray_tune.existing import joined_ray
from sweeps.executors.ray_tune.settings import ray_variables
from sweeps.stages.schedule import Schedule
from sweeps.system.ray_internals import minimal_local_node

with ray_variables():
    import ray
    from ray._private.worker import global_worker

SWEEP = f"""\
command: ["{sys.executable}", train.py, "{{x}}"]
params:
  x: {{min: -5, max: 5}}
search: {{trials: 2, metric: loss}}
"""


class WatchedCoreWorker:
    """Has another thread free references at the moment when the core worker has been destroyed."""

    def __init__(self, core_worker):
        self._core_worker = core_worker
        self._references = [ray.put(0)]

    def __getattr__(self, name):
        return getattr(self._core_worker, name)

    def shutdown_driver(self):
        self._core_worker.shutdown_driver()
        thread = threading.Thread(target=self._free)
        thread.start()
        thread.join()

    def _free(self):
        gc.collect()
        self._references.clear()
        print("freed", file=sys.__stdout__, flush=True)


def watched_shutdown(shutdown):
    global_worker.core_worker = WatchedCoreWorker(global_worker.core_worker)
    shutdown()


def several_sweeps(folder):
    """One sweep is interrupted, one fails, and one finishes."""
    (folder / "train.py").write_text("import sys\nprint(f'loss={sys.argv[1]}')\n")
    (folder / "sweep.yaml").write_text(SWEEP)
    run = functools.partial(sweeps.run, folder / "sweep.yaml", folder / "home")
    for error in KeyboardInterrupt, sweeps.SweepFailed:

        def record(*arguments, error=error):
            raise error("stopped")

        with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
            patch.setattr(Schedule, "record", record)
            run()
    assert run().best


def callers_ray(folder):
    """The calling program starts Ray, and shuts it down after the sweep has left it."""
    with minimal_local_node(keep_log_monitor=False, first_workers=0):
        ray.init(address="local", num_cpus=1, _temp_dir=str(folder))
        with joined_ray(verbose=False):
            pass
        assert ray.is_initialized()
        ray.shutdown()


if __name__ == "__main__":
    case, folder = sys.argv[1:]
    # Tune's garbage then lasts until the worst moment.
    gc.disable()
    ray.shutdown = functools.partial(watched_shutdown, ray.shutdown)
    globals()[case](Path(folder))
