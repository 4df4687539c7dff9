"""Early stopping, with every patience read off one training."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from regmodels.settings import Need, Role, setting


@dataclass(frozen=True)
class EarlyStopping:
    """Keep the weights with the best validation loss (Goodfellow et al., 2016, algorithm 7.1)."""

    patience: int | None = setting(
        "Evaluations without a new best before stopping; off keeps the last weights",
        off=None,
        kind=int,
        role=Role.READOUT,
        at_least=1,
        search=(3, 10, 30),
    )
    eval_every: int | None = setting(
        "Steps between evaluations; null is one epoch",
        default=None,
        kind=int,
        role=Role.SHAPE,
        at_least=1,
        needs=(Need("patience", lambda patience: patience is not None, "patience is on"),),
    )


@dataclass(frozen=True)
class Kept:
    """What one patience reads off one member. Evaluations count from 0."""

    row: Tensor | None  # None if the loss stopped being finite first
    best: int
    last: int


class Stopper:
    """Follows the validation losses of a stack. `kept[member][patience]` fills as it goes."""

    def __init__(self, patiences: Sequence[Collection[int | None]], rows: Tensor) -> None:
        self.kept: list[dict[int | None, Kept]] = [{} for _ in patiences]
        self._waiting = [sorted(set(wanted), key=_limit) for wanted in patiences]
        self._limits = np.array([_limit(waiting[0]) for waiting in self._waiting])
        self._best_rows = rows.clone()
        self._best_loss = np.full(len(rows), np.inf)
        self._best = np.zeros(len(rows), dtype=int)
        self._evaluation = -1

    def observe(self, members: list[int], losses: Tensor, rows: Tensor, final: bool) -> list[int]:
        """Take one evaluation of the stack, which holds `members`. Returns the places to keep."""
        self._evaluation += 1
        ids, loss = np.array(members), losses.cpu().numpy()
        improved = np.flatnonzero(loss < self._best_loss[ids])
        self._best_loss[ids[improved]] = loss[improved]
        self._best[ids[improved]] = self._evaluation
        self._best_rows[ids[improved]] = rows[improved]

        diverged = ~np.isfinite(loss)
        over = diverged | final
        for place in np.flatnonzero(
            over | (self._evaluation - self._best[ids] >= self._limits[ids])
        ):
            member = members[place]
            waiting = self._waiting[member]
            for patience in list(waiting) if over[place] else waiting[:1]:
                waiting.remove(patience)
                self.kept[member][patience] = self._read(
                    member, patience, None if diverged[place] else rows[place]
                )
            if waiting:
                self._limits[member] = _limit(waiting[0])
        return [place for place, member in enumerate(members) if self._waiting[member]]

    def _read(self, member: int, patience: int | None, row: Tensor | None) -> Kept:
        now = self._evaluation
        if row is None:
            return Kept(None, now, now)
        if patience is None:
            return Kept(row.clone(), now, now)
        return Kept(self._best_rows[member].clone(), int(self._best[member]), now)


def _limit(patience: int | None) -> float:
    return math.inf if patience is None else float(patience)
