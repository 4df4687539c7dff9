"""A worker, as Ray Tune drives it."""

import contextlib
import functools
import socket
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ray
import torch
from ray import tune

from sweeps.backends.base import Workload
from sweeps.backends.packs import Pack, PackResult
from sweeps.executors.resources import Size, this_machine


class PackTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], workload: Workload, size: Size) -> None:
        torch.set_num_threads(size.cpus)
        # Adam's moments for a dead unit decay into subnormal numbers, which are slow.
        torch.set_flush_denormal(True)
        self._workload, self._size, self._lasting = workload, size, contextlib.ExitStack()

    @functools.cached_property
    def _train(self) -> Callable[[Pack], PackResult]:
        """The worker is made in the first `step`, where Tune reports an error with its cause."""
        return self._lasting.enter_context(self._workload.worker(self._device, self._size.gpus))

    @functools.cached_property
    def _device(self) -> str:
        return "cuda" if self._size.gpus and this_machine().gpus else "cpu"

    def _place(self) -> str:
        node = f"{socket.gethostname()}, node {ray.get_runtime_context().get_node_id()[:8]}"
        gpus = "".join(f", GPU {number}" for number in ray.get_gpu_ids())
        return node + gpus + (" (unused)" if gpus and self._device == "cpu" else "")

    def step(self) -> dict[str, Any]:
        result = self._train(self.config["pack"])
        if self._device == "cuda":
            # The next pack has other shapes, and would not reuse the cached blocks.
            torch.cuda.empty_cache()
        return {"payload": replace(result, worker=self._place()), "done": True}

    def cleanup(self) -> None:
        self._lasting.close()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True
