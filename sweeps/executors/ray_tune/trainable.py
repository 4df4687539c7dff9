"""A worker, as Ray Tune drives it."""

import functools
import socket
from dataclasses import replace
from typing import Any

import ray
import torch
from ray import tune

from sweeps.backends.function.worker import FunctionWorker, FunctionWorkload
from sweeps.backends.networks.worker import Worker, Workload


class PackTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], workload: Workload | FunctionWorkload) -> None:
        torch.set_num_threads(workload.size.cpus)
        # Adam's moments for a dead unit decay into subnormal numbers, which are slow.
        torch.set_flush_denormal(True)
        self._workload = workload

    @functools.cached_property
    def _worker(self) -> Worker | FunctionWorker:
        """Made in `step`, from where Tune reports an error with its cause."""
        if isinstance(self._workload, FunctionWorkload):
            return FunctionWorker(self._workload)
        if self._on_gpu and (share := self._workload.size.gpus) < 1:
            # Running out of memory must not reach the workers that share the device.
            torch.cuda.set_per_process_memory_fraction(share)
        return Worker(self._workload, "cuda" if self._on_gpu else "cpu")

    @property
    def _on_gpu(self) -> bool:
        return bool(self._workload.size.gpus) and torch.cuda.is_available()

    def _place(self) -> str:
        node = f"{socket.gethostname()}, node {ray.get_runtime_context().get_node_id()[:8]}"
        gpus = "".join(f", GPU {number}" for number in ray.get_gpu_ids())
        return node + gpus + " (unused)" * bool(gpus and not self._on_gpu)

    def step(self) -> dict[str, Any]:
        result = self._worker.run(self.config["pack"])
        if self._on_gpu:
            # The next pack has other shapes, and would not reuse the cached blocks.
            torch.cuda.empty_cache()
        return {"payload": replace(result, worker=self._place()), "done": True}

    def cleanup(self) -> None:
        if "_worker" in vars(self):
            self._worker.close()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True
