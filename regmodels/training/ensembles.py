"""Ensembles: which networks a model is made of. These methods are not hooks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from regmodels.randomness import derive
from regmodels.settings import INDEXED, ROW_TARGETS, Cost, Role, setting, values_of
from regmodels.training.member import Member


@dataclass(frozen=True)
class Ensembling:
    ensemble_size: int = setting(
        "Networks whose predictions are averaged",
        off=1,
        role=Role.READOUT,
        at_least=1,
        search=(1, 2, 4, 8),
        formula="the mean of the probabilities, or outputs, of members that differ in seed",
        advice="First, if prediction may cost that many times more. It rarely hurts.",
        cost=Cost.TRAININGS,
        source="Lakshminarayanan et al., 2017",
    )
    bagging: bool = setting(
        "Train each member on its own bootstrap sample",
        off=False,
        search=(False, True),
        formula="as many rows as there are, drawn with replacement, once",
        advice="With a fixed `ensemble_size` of 8 or more, when the members err alike.",
        cost=Cost.SLIGHT,
        source="Breiman, 1996",
        requires=(INDEXED,),
    )
    snapshots: int = setting(
        "Cycles of the learning rate, each of which adds its last weights to the ensemble",
        off=1,
        at_least=1,
        search=(1, 2, 4),
        formula="the rate falls to 0 along a cosine in each cycle, in place of `schedule`",
        advice="For an ensemble at the price of one training, with a high learning rate.",
        cost=Cost.SLIGHT,
        source="Huang et al., 2017",
    )
    boosting: int = setting(
        "Further networks, each fitted to what the earlier ones got wrong",
        off=0,
        role=Role.READOUT,
        at_least=0,
        search=(0, 1, 3),
        formula="F ← F + γ·f in the logits, with the γ in [0, 1] that has the least training loss",
        advice="When the network underfits. It adds capacity.",
        cost=Cost.TRAININGS,
        source="Friedman, 2001",
        reads_rows=True,
        requires=(ROW_TARGETS,),
    )

    def seeds(self, seed: int) -> list[int]:
        """Return the members' seeds. A smaller ensemble's are the first of a larger one's."""
        return [derive(seed, "member", index) for index in range(self.ensemble_size)]


class Snapshots:
    """Copies each member's weights at the end of each of its cycles but the last."""

    def __init__(self, members: Sequence[Member], steps: int) -> None:
        self.taken: list[dict[int, Tensor]] = [{} for _ in members]
        self.due: dict[int, set[int]] = defaultdict(set)  # The members, by the steps done.
        each = values_of(Ensembling, "snapshots", (member.params for member in members))
        for number, cycles in enumerate(each):
            for cycle in range(1, min(cycles, steps)):
                self.due[-(-cycle * steps // cycles)].add(number)

    def take(self, done: int, training: list[int], weights: Callable[[], Tensor]) -> None:
        if done in self.due:
            for member, flat in zip(training, weights(), strict=True):
                if member in self.due[done]:
                    self.taken[member][done] = flat.clone()
