"""A worker, as Ray Tune drives it."""

from typing import Any

from ray import tune

from sweeps.execution.worker import Worker, Workload


class PackTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], workload: Workload) -> None:
        self._worker = Worker(workload)

    def step(self) -> dict[str, Any]:
        return {"payload": self._worker.run(self.config["pack"]), "done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True
