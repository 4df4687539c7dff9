"""The stepper that records a step as a CUDA graph, and replays it.

A small step on a GPU is some forty short kernels, and takes as long as Python needs to launch them.
A graph launches them all at once. It repeats the same kernels on the same addresses, so whatever
changes from step to step is first copied to where the graph reads it.
"""

import contextlib
import functools
import weakref
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regmodels.training.batches import Batches
from regmodels.training.stack import Stack
from regmodels.training.steppers.autograd import AutogradStepper
from regmodels.training.steppers.base import EagerStepper
from regmodels.training.steppers.manual import ManualStepper

# Weights and activations of a whole stack. Beyond this the kernels outlast their launches, and a
# graph would only hold memory of its own.
_MOST_VALUES = 40_000_000
# Each stack's latest graph. The next one reuses its memory, which is lost once no graph holds it.
_latest: weakref.WeakKeyDictionary[Stack, torch.cuda.CUDAGraph] = weakref.WeakKeyDictionary()


class CapturedStepper:
    """Takes the first step of each batch size eagerly, which sets up all that the step caches."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._eager = (ManualStepper if ManualStepper.supports(stack) else AutogradStepper)(stack)
        self._sizes_seen: set[int] = set()
        self._captured: dict[int, _CapturedStep] = {}

    @staticmethod
    def supports(stack: Stack) -> bool:
        """The user's own code must run in each step, and a stream's batches vary in shape."""
        if (
            not stack.weights.is_cuda
            or stack.data.train.is_streamed
            or stack.network.runs_user_code
        ):
            return False
        activations = stack.network.activations(stack.data.input_shape) * stack.largest_batch
        return len(stack.weights) * (stack.layout.size + activations) <= _MOST_VALUES

    def advance(self, batches: Batches) -> None:
        stack = self._stack
        with _on_side_stream(stack.weights.device):
            for indices, lr in zip(batches, stack.next_rates(len(batches)), strict=True):
                stack.record(self._learn(indices, lr), indices.shape[1])

    def validation_loss(self) -> NDArray[np.floating]:
        return self._eager.validation_loss()

    def _learn(self, indices: Tensor, lr: Tensor) -> Tensor:
        stack, size = self._stack, indices.shape[1]
        if size not in self._sizes_seen:
            self._sizes_seen.add(size)
            return self._eager.learn(stack.batch_at(indices), lr, stack.steps_done)
        stack.hooks.hold_draws(stack.steps_done)
        if size not in self._captured:
            self._captured[size] = _CapturedStep(self._eager, indices, lr)
        return self._captured[size].replay(indices, lr, stack.steps_done)


class _CapturedStep:
    """Holds the graph of one step, and the tensors that it reads and writes."""

    def __init__(self, eager: EagerStepper, indices: Tensor, lr: Tensor) -> None:
        self._indices, self._lr, self._step = indices.clone(), lr.clone(), indices.new_zeros(())
        stack, self._graph = eager.stack, torch.cuda.CUDAGraph()
        pool = _latest[stack].pool() if stack in _latest else None
        if pool is None:
            torch.cuda.empty_cache()  # This frees the memory of earlier stacks' graphs.
        # `torch.cuda.graph` would empty the cache each time that members leave.
        self._graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            self._loss = eager.learn(stack.batch_at(self._indices), self._lr, self._step)
        finally:
            self._graph.capture_end()
        _latest[stack] = self._graph

    def replay(self, indices: Tensor, lr: Tensor, step: int) -> Tensor:
        """Take the step. The next replay of any of the stack's graphs overwrites its loss."""
        self._indices.copy_(indices)
        self._lr.copy_(lr)
        self._step.fill_(step)
        self._graph.replay()
        return self._loss


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """There is only one, since cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream(device)


@contextlib.contextmanager
def _on_side_stream(device: torch.device) -> Iterator[None]:
    """Leave the default stream, which cannot be captured, and keep the order of all work."""
    main, side = torch.cuda.current_stream(device), _side_stream(device)
    side.wait_stream(main)
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        main.wait_stream(side)
