"""Lets a caller follow long trainings, save them as they go, and carry on from what was saved."""

import contextlib
import contextvars
import functools
import time
from collections.abc import Callable, Iterator
from typing import IO, Any

import torch

from regmodels.training.assembly import History
from regmodels.training.halving import Halving
from regmodels.training.member import TrainingResult
from regmodels.training.saving import from_bytes, save

_SECONDS_BETWEEN_CURVES = 10

Save = Callable[[IO[bytes]], None]


class Watch:
    """Follows the stacks that train within `watching`, which must be the same after a restart.

    `tell` gets the curves of some recipes, by their numbers, and every so many seconds also a
    function to call at once. That writes to a file what to pass as `saved` in order to go on from
    there. Until its time has come, a watch costs nothing.
    """

    def __init__(
        self,
        tell: Callable[[dict[int, History], Save | None], None],
        save_every: float,
        saved: bytes | None = None,
        device: torch.device | str = "cpu",
        halving: Halving | None = None,
    ) -> None:
        self._tell, self._save_every, self._stacks = tell, save_every, 0
        self._told = self._saved = time.monotonic()
        self._finished: list[list[TrainingResult]] = []
        self._unfinished, self._pruning = None, vars(halving) if halving else {}
        if saved:
            self._finished, self._unfinished, pruning = from_bytes(saved, torch.device(device))
            self._pruning.update(pruning)

    def begin(self) -> tuple[list[TrainingResult] | None, Any]:
        """Return the next stack's results if it has finished, or else any state to go on from."""
        self._stacks += 1
        if self._stacks <= len(self._finished):
            return self._finished[self._stacks - 1], None
        state, self._unfinished = self._unfinished, None
        return None, state

    def note(self, curves: Callable[[], dict[int, History]], state: Callable[[], Any]) -> None:
        """Report on the running stack, if it is time."""
        saves = (now := time.monotonic()) - self._saved >= self._save_every
        if saves or now - self._told >= _SECONDS_BETWEEN_CURVES:
            pruning = {k: x for k, x in self._pruning.items() if k in ("scores", "pruned")}
            whole = [self._finished, state(), pruning]
            self._tell(curves(), functools.partial(save, whole) if saves else None)
            self._told = time.monotonic()
            self._saved = self._told if saves else self._saved

    def finish(self, results: list[TrainingResult]) -> None:
        self._finished.append(results)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        before = CURRENT.set(self)
        try:
            yield
        finally:
            CURRENT.reset(before)


CURRENT: contextvars.ContextVar[Watch | None] = contextvars.ContextVar("watch", default=None)
