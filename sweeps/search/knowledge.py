"""What the trials of all arms together say about the score, as one model."""

from collections.abc import Sequence

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from sweeps.records import Design, Trial
from sweeps.records.design import Goal
from sweeps.search.features import Features
from sweeps.search.surrogate import Floats, Surrogate, fitted_kernel, warped

# The model's cost grows with the cube of its trials. Beyond this many, it takes the best half and
# an even sample of the others.
_MOST_TRIALS = 200
# Fitting the kernel is the slow part, so it is done again only when the trials have grown so much.
_GROWTH = 1.25


class Knowledge:
    """Builds models of the score. Each depends only on the trials that it is given."""

    def __init__(self, design: Design, goal: Goal) -> None:
        self.features = Features(design)
        self._goal = goal
        self._kernels: dict[int, Kernel] = {}

    def latest(self, trials: Sequence[Trial]) -> Surrogate:
        """Model the first trials of a search that goes on. Later calls must extend `trials`."""
        count = 4
        while (grown := int(count * _GROWTH)) <= len(trials):
            count = grown
        if count not in self._kernels:
            self._kernels[count] = fitted_kernel(self.features.scales, *self._told(trials[:count]))
        return Surrogate(self._kernels[count], *self._told(trials))

    def final(self, trials: Sequence[Trial]) -> Surrogate:
        x, y = self._told(trials)
        return Surrogate(fitted_kernel(self.features.scales, x, y), x, y)

    def _told(self, trials: Sequence[Trial]) -> tuple[Floats, Floats]:
        trials = [trial for trial in trials if not trial.is_skipped]
        losses = [None if t.value is None else self._goal.sign * t.value for t in trials]
        # A pruned trial was among the worse ones, but has not gone wrong.
        scored = [loss for loss in losses if loss is not None]
        for place, trial in enumerate(trials):
            if trial.state == "pruned" and scored:
                losses[place] = float(np.quantile(scored, 0.9))
        y = warped(losses)
        places = np.argsort(y, kind="stable")
        if len(places) > _MOST_TRIALS:
            half = _MOST_TRIALS // 2
            sample = np.linspace(half, len(places) - 1, half).round().astype(int)
            places = np.concatenate([places[:half], places[sample]])
        return self.features.of(trials[place].params for place in places), y[places]
