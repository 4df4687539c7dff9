"""Which settings one split trains on the fresh seeds, and on which of those."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from sweeps.records import Choice, Design, Entry, FreshRun, Trial, identity
from sweeps.verdict.pool import Pool
from sweeps.verdict.twins import contrasts

Role = Literal["winner", "twin"]

# Within a budget, a twin gets one fresh seed for so many of its winner's.
_SEEDS_FOR_A_TWIN = 4


def twin_seeds(seeds: int) -> int:
    return math.ceil(seeds / _SEEDS_FOR_A_TWIN)


class Lineup:
    """Holds the winners, their twins and the recommended trial."""

    def __init__(self, design: Design, choice: Choice, trials: Sequence[Trial]) -> None:
        self._design = design
        named = choice.winners
        self.winners = {arm: named[arm.name] for arm in design.arms if arm.name in named}
        self.contrasts = contrasts(design, self.winners)
        params = design.kept_params(trials[choice.recommended].params)
        self.recommended = Entry(trial=choice.recommended, params=params)

    def runs(self, seeds: int, folds: int) -> Iterator[FreshRun]:
        """List the runs of a whole comparison. Equal params run once."""
        twins = [twin for each in self.contrasts.values() for twin in (*each.credit, *each.blame)]
        entries = _distinct(self.winners.values(), twins, [self.recommended])
        pool = Pool.of(self._design, seeds, folds, (entry.params for entry, _ in entries))
        for entry, role in entries:
            yield from _runs(entry, role, pool.runs(entry.params))

    def fewest_runs(
        self, seeds: int, folds: int, settled: Collection[str] = ()
    ) -> Iterator[FreshRun]:
        """List the runs of a comparison within a budget, but for the arms that are `settled`.

        Only the twins that credit a method run, on some of the seeds. An ensemble's own members
        cost nothing, so they stay on all.
        """
        winners = [entry for arm, entry in self.winners.items() if arm.name not in settled]
        credited = [
            contrast.credit
            for (arm, _), contrast in self.contrasts.items()
            if arm.name not in settled
        ]
        free = [twin for on, twin in credited if twin.params == on.params | {"ensemble_size": 1}]
        whole = {identity(entry.params) for entry in (*winners, *free)}
        pool = Pool.of(self._design, seeds, folds, (x.params for x in self.winners.values()))
        for entry, role in _distinct(winners, [twin for _, twin in credited]):
            runs = pool.runs(entry.params)
            count = len(runs) if identity(entry.params) in whole else twin_seeds(len(runs))
            yield from _runs(entry, role, runs[:count])


def _distinct(
    winners: Iterable[Entry], twins: Iterable[Entry], last: Iterable[Entry] = ()
) -> list[tuple[Entry, Role]]:
    found: dict[str, tuple[Entry, Role]] = {}
    groups: list[tuple[Iterable[Entry], Role]] = [
        (winners, "winner"),
        (twins, "twin"),
        (last, "winner"),
    ]
    for entries, role in groups:
        for entry in entries:
            found.setdefault(identity(entry.params), (entry, role))
    return [*found.values()]


def _runs(entry: Entry, role: Role, seeds: Iterable[tuple[int, ...]]) -> Iterator[FreshRun]:
    for first, *further in seeds:
        yield FreshRun(
            trial=entry.trial, params=entry.params, role=role, repeat=first, further=tuple(further)
        )
