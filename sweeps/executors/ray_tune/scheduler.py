"""This scheduler runs Tune's trials in order, and keeps idle workers for the next ones."""

from typing import Any

from ray.tune.schedulers import FIFOScheduler

from sweeps.system.ray_internals import end_idle_workers, keep_workers, release_results


class KeepWorkers(FIFOScheduler):
    _controller: Any = None

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        keep_workers(tune_controller, trial)
        self._controller = tune_controller

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        release_results(tune_controller)
        return self.CONTINUE

    def keep_at_most(self, workers: int) -> None:
        """End the idle workers beyond this many in all, so that another sweep gets their room."""
        if self._controller:
            end_idle_workers(self._controller, workers)

    def __getstate__(self) -> dict[str, Any]:
        return {}
