"""Successive halving: at each rung, only the best part of a group goes on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass
class Halving:
    """Prunes the recipes of one pack, by number. Rungs lie at `after`·`factor`ᵏ epochs.

    `groups` has each recipe's group. `earlier` has each group's scores from before this pack, rung
    by rung. Lower scores are better.
    """

    after: int
    factor: int
    groups: Sequence[str]
    earlier: Mapping[str, Sequence[Sequence[float]]] = field(default_factory=dict)
    scores: dict[int, list[float]] = field(default_factory=dict, init=False)
    pruned: set[int] = field(default_factory=set, init=False)

    def judge(self, epochs: float, running: Mapping[int, float]) -> None:
        """Record the scores of the running recipes that reach a rung, and prune the losers."""
        due = [
            recipe
            for recipe in running
            if epochs >= self.after * self.factor ** len(self.scores.get(recipe, ()))
        ]
        for recipe in due:
            self.scores.setdefault(recipe, []).append(running[recipe])
        self.pruned |= {recipe for recipe in due if self._loses(recipe)}

    def _loses(self, recipe: int) -> bool:
        group, rung = self.groups[recipe], len(self.scores[recipe]) - 1
        rivals = [score for past in self.earlier.get(group, ())[rung : rung + 1] for score in past]
        rivals += [
            own[rung]
            for other, own in self.scores.items()
            if self.groups[other] == group and len(own) > rung
        ]
        better = sum(score < self.scores[recipe][rung] for score in rivals)
        return len(rivals) >= self.factor and better >= math.ceil(len(rivals) / self.factor)
