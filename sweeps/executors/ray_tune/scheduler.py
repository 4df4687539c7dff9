"""This scheduler runs Tune's trials in order, and keeps idle workers for the next ones."""

from typing import Any

from ray.tune.schedulers import FIFOScheduler

from sweeps.system.ray_internals import keep_workers


class KeepWorkers(FIFOScheduler):
    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        keep_workers(tune_controller, trial)
