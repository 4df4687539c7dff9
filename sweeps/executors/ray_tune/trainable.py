"""This module holds the worker that Ray Tune drives."""

import contextlib
import functools
import os
import socket
import threading
from collections.abc import Callable
from dataclasses import replace
from queue import Queue
from typing import Any

import ray
import torch
from ray import tune

from sweeps.backends.base import Workload
from sweeps.backends.packs import Interim, Pack, PackResult
from sweeps.executors.resources import Size, this_machine


class PackTrainable(tune.Trainable):
    """Trains in a thread, so that each `step` can return what the pack has sent since the last."""

    def setup(self, config: dict[str, Any], workload: Workload, size: Size) -> None:
        self._workload = workload
        self._size = size
        self._lasting = contextlib.ExitStack()
        self._packs: Queue[Pack] = Queue()
        self._sent: Queue[Interim | PackResult | BaseException] = Queue(1)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        torch.set_num_threads(self._size.cpus)
        # Adam's moments for a dead unit decay into subnormal numbers, which are slow.
        torch.set_flush_denormal(True)
        while True:
            try:
                pack = replace(self._packs.get(), tell=self._sent.put)
                self._sent.put(self._train(pack))
            except BaseException as error:
                self._sent.put(error)

    @functools.cached_property
    def _train(self) -> Callable[[Pack], PackResult]:
        """The worker is made for the first pack, so that Tune reports an error with its cause."""
        return self._lasting.enter_context(self._workload.worker(self._device, self._size.gpus))

    @functools.cached_property
    def _device(self) -> str:
        return "cuda" if self._size.gpus and this_machine().gpus else "cpu"

    def _place(self) -> str:
        host = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
        node = f"{host}, node {ray.get_runtime_context().get_node_id()[:8]}"
        gpus = "".join(f", GPU {number}" for number in ray.get_gpu_ids())
        return node + gpus + (" (unused)" if gpus and self._device == "cpu" else "")

    def step(self) -> dict[str, Any]:
        """Return the payload in a list, for the driver to empty. Tune keeps each last result."""
        # The pack is popped, since Tune copies the configuration into every result.
        if pack := self.config.pop("pack", None):
            self._packs.put(pack)
        result = self._sent.get()
        if isinstance(result, BaseException):
            raise result
        if isinstance(result, Interim):
            return {"payload": [result]}
        if self._device == "cuda":
            # The next pack has other shapes, and would not reuse the cached blocks.
            torch.cuda.empty_cache()
        return {"payload": [replace(result, worker=self._place())], "done": True}

    def cleanup(self) -> None:
        self._lasting.close()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True
