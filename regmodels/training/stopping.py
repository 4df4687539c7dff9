"""Early stopping, with every patience read off one training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from regmodels.settings import INDEXED, ROW_TARGETS, Cost, Role, is_on, setting
from regmodels.training.halving import Halving
from regmodels.training.member import Checkpoint, Member


@dataclass(frozen=True)
class EarlyStopping:
    patience: int | None = setting(
        "Evaluations without a new best before stopping; off keeps the last weights",
        off=None,
        kind=int,
        role=Role.READOUT,
        at_least=1,
        search=(3, 10, 30),
        formula="stop after this many evaluations without a new best validation loss, "
        "and keep the best weights",
        advice="First. It saves time as well.",
        cost=Cost.SLIGHT,
        source="Goodfellow et al., 2016, algorithm 7.1",
    )
    eval_every: int | None = setting(
        "Steps between evaluations, for the curves and for `patience`; null is one epoch",
        default=None,
        kind=int,
        role=Role.SHAPE,
        at_least=1,
    )
    refit: str | None = setting(
        "After stopping, train on the validation rows as well",
        off=None,
        kind=str,
        role=Role.READOUT,
        choices=("steps", "epochs", "continue"),
        search=(None, "epochs"),
        needs=(is_on("patience"),),
        formula="start again for the best number of `steps` or `epochs`; or `continue` until the "
        "validation loss is below the training loss at the stop, for `max_epochs` at most",
        advice="With few rows. A trial's value is its score before refitting. To refit without "
        "stopping early, set `eval_every` above the number of steps.",
        cost=Cost.TRAININGS,
        source="Goodfellow et al., 2016, algorithms 7.2 and 7.3",
        reads_rows=True,
        requires=(INDEXED, replace(ROW_TARGETS, of="continue")),
    )


class Stopper:
    """Decides from validation losses when each member stops, and which weights it keeps.

    `checkpoints[member][patience]` is set once that patience has run out.
    """

    def __init__(self, members: Sequence[Member], weights: Tensor, steps: int) -> None:
        self._members = members
        self.checkpoints: list[dict[int | None, Checkpoint]] = [{} for _ in members]
        self._waiting = [sorted(set(member.patiences), key=_limit) for member in members]
        self._limits = np.array([_limit(waiting[0]) for waiting in self._waiting])
        self._last_step = np.array([min(member.last_step or steps, steps) for member in members])
        self.last_steps = set(self._last_step.tolist())
        self._target_loss = np.array([member.target_loss for member in members])
        # Without a patience the last weights are kept, so no copy of the best is needed.
        self._best_weights = weights.clone() if np.isfinite(self._limits).any() else None
        self._best_loss = np.full(len(weights), np.inf)
        self._best = np.zeros(len(weights), dtype=int)
        self._evaluation = -1

    def observe(
        self, members: list[int], loss: NDArray[np.floating], weights: Tensor, done: int
    ) -> None:
        """Record one evaluation of the stack, which holds `members`, after `done` steps."""
        self._evaluation += 1
        ids = np.array(members)
        improved = np.flatnonzero(loss < self._best_loss[ids])
        self._best_loss[ids[improved]] = loss[improved]
        self._best[ids[improved]] = self._evaluation
        if self._best_weights is not None and len(improved):
            self._best_weights[ids[improved]] = weights[improved]

        diverged = ~np.isfinite(loss)
        over = diverged | (done >= self._last_step[ids]) | (loss < self._target_loss[ids])
        ending = np.flatnonzero(over | (self._evaluation - self._best[ids] >= self._limits[ids]))
        at_best: list[tuple[int, int | None]] = []  # Each member's number, with a patience.
        at_last: list[int] = []  # Positions in the stack.
        for position in ending.tolist():
            member = members[position]
            waiting = self._waiting[member]
            for patience in list(waiting) if over[position] else waiting[:1]:
                waiting.remove(patience)
                if diverged[position]:
                    self._give_up(member, patience)
                elif patience is None:
                    at_last.append(position)
                else:
                    at_best.append((member, patience))
            if waiting:
                self._limits[member] = _limit(waiting[0])

        # The weights of all that end here are copied in one operation.
        now = self._evaluation
        if at_last:
            for position, kept in zip(at_last, weights[at_last].unbind(), strict=True):
                self.checkpoints[members[position]][None] = Checkpoint(kept, now, now)
        if at_best:
            assert self._best_weights is not None
            copies = self._best_weights[[member for member, _ in at_best]].unbind()
            for (member, patience), kept in zip(at_best, copies, strict=True):
                self.checkpoints[member][patience] = Checkpoint(kept, int(self._best[member]), now)

    def prune(self, members: list[int], halving: Halving, epochs: float) -> None:
        """Judge each recipe by its first member's best loss, and stop waiting for the losers."""
        running = {
            recipe: float(self._best_loss[number])
            for number in members
            for recipe in self._members[number].judged_for
            if self._members[number].patience_by_recipe[recipe] in self._waiting[number]
            and recipe not in halving.pruned
        }
        halving.judge(epochs, running)
        for number in members:
            readers, waiting = (
                self._members[number].patience_by_recipe.items(),
                self._waiting[number],
            )
            wanted = {patience for recipe, patience in readers if recipe not in halving.pruned}
            for patience in set(waiting) - wanted:
                waiting.remove(patience)
                self._give_up(number, patience)
            if waiting:
                self._limits[number] = _limit(waiting[0])

    def still_training(self, members: list[int]) -> list[int]:
        """Return the positions in `members` of those that some recipe still waits for."""
        return [position for position, member in enumerate(members) if self._waiting[member]]

    def _give_up(self, member: int, patience: int | None) -> None:
        self.checkpoints[member][patience] = Checkpoint(None, self._evaluation, self._evaluation)


def _limit(patience: int | None) -> float:
    return math.inf if patience is None else float(patience)
