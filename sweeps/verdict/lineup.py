"""Which settings one split trains on the fresh seeds, and on which of those."""

from collections.abc import Iterator, Sequence
from typing import Literal

from sweeps.records import FreshRun, Header, Run, Trial, identity
from sweeps.verdict.finals import Standings
from sweeps.verdict.pool import Pool
from sweeps.verdict.twins import Entry, contrasts

Role = Literal["winner", "twin"]


class Lineup:
    """Holds the winners, their twins and the recommended trial. It follows from the ledger."""

    def __init__(
        self, header: Header, trials: Sequence[Trial], runs: Sequence[Run], split: int
    ) -> None:
        self._design = header.design
        standings = Standings(header, trials, runs, split)
        self.winners = standings.winners()
        self.contrasts = contrasts(header.design, self.winners)
        self.recommended: Entry | None = None
        if self.winners:
            best = standings.recommended()
            self.recommended = Entry(best, header.design.kept_params(best.params))

    def runs(self, seeds: int, folds: int) -> Iterator[FreshRun]:
        """List the runs that the verdict needs. Equal params run once."""
        entries: dict[str, tuple[Entry, Role]] = {}
        for entry, role in self._entries():
            entries.setdefault(identity(entry.params), (entry, role))
        pool = Pool.of(self._design, seeds, folds, (entry.params for entry, _ in entries.values()))
        for entry, role in entries.values():
            for first, *further in pool.runs(entry.params):
                yield FreshRun(
                    trial=entry.trial.number,
                    params=entry.params,
                    role=role,
                    repeat=first,
                    further=tuple(further),
                )

    def _entries(self) -> Iterator[tuple[Entry, Role]]:
        for winner in self.winners.values():
            yield winner, "winner"
        for contrast in self.contrasts.values():
            for twin in (*contrast.credit, *contrast.blame):
                yield twin, "twin"
        if self.recommended:
            yield self.recommended, "winner"
