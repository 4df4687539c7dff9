"""This executor runs packs one by one in this process, with the results that Ray gives."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import replace

import torch
from threadpoolctl import ThreadpoolController

from regmodels.models.products import numpy_threads
from sweeps.backends.base import Workload
from sweeps.executors.base import Packs
from sweeps.executors.resources import Workers
from sweeps.system.environment import variables


class InProcess:
    def __init__(self, workers: Workers) -> None:
        self._workers = replace(workers, count=1)
        self._pools = ThreadpoolController()

    @contextlib.contextmanager
    def started(self) -> Iterator[Workers]:
        yield self._workers

    def share(self, workload: Workload) -> None:
        self._workload = workload

    def run(self, packs: Packs) -> None:
        with self._workload.worker("cuda" if self._workers.gpu_bytes else "cpu") as train:
            while pack := packs.next_pack():
                with self._as_a_worker():
                    result = train(replace(pack, tell=functools.partial(packs.note, pack)))
                packs.record(pack, result)

    @contextlib.contextmanager
    def _as_a_worker(self) -> Iterator[None]:
        """Take a worker's threads and arithmetic, since training amplifies any other rounding."""
        cpus = self._workers.each.cpus
        before = torch.get_num_threads()
        # Ray sets this variable for a worker unless the user has, and NumPy follows it.
        limit = os.environ.get("OMP_NUM_THREADS", str(cpus))
        numpy_limit = os.environ.get("OPENBLAS_NUM_THREADS", limit)
        with (
            variables({"OMP_NUM_THREADS": limit}),
            self._pools.limit(limits=int(numpy_limit), user_api="blas"),
            numpy_threads(int(numpy_limit)),
        ):
            torch.set_num_threads(cpus)
            torch.set_flush_denormal(True)
            try:
                yield
            finally:
                torch.set_flush_denormal(False)
                torch.set_num_threads(before)
