"""A worker, as Ray Tune drives it."""

import functools
from typing import Any

import torch
from ray import tune

from sweeps.execution.worker import Worker, Workload


class PackTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], workload: Workload) -> None:
        torch.set_num_threads(workload.threads)
        # Adam's moments for a dead unit decay into subnormal numbers, which are slow.
        torch.set_flush_denormal(True)
        self._workload = workload

    @functools.cached_property
    def _worker(self) -> Worker:
        """Made in `step`, from where Tune reports an error with its cause."""
        return Worker(self._workload)

    def step(self) -> dict[str, Any]:
        return {"payload": self._worker.run(self.config["pack"]), "done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True
