"""The confirmation: it trains the winners and their twins on fresh seeds that all of them share."""

from collections.abc import Iterator

from sweeps.backends.packs import Pack, PackResult
from sweeps.backends.registry import describe
from sweeps.records import KEPT, Role
from sweeps.stages.base import Context
from sweeps.stages.reruns import Reruns, RerunStage, Wanted
from sweeps.verdict.finals import Standings, recommended
from sweeps.verdict.twins import Entry, contrasts


class Confirm(RerunStage):
    def __init__(self, context: Context) -> None:
        self._context, self._reruns = context, Reruns(context, "winner", "twin")
        self._header, self._seeds = context.ledger.header, context.ledger.status().seeds
        self._reruns.ask([*self._compared(), *self._recommended()])
        context.progress.begin("confirmations on fresh seeds", 0, self._reruns.pending)

    def record(self, pack: Pack, result: PackResult) -> None:
        self._reruns.record(pack, result)
        self._context.progress.advance(self._reruns.ended, None, None)

    def _compared(self) -> Iterator[Wanted]:
        design, trials, runs = self._header.design, self._reruns.trials, self._reruns.runs
        for split in range(design.splits if self._seeds else 0):
            winners = Standings(self._header, trials, runs, split).winners()
            for winner in winners.values():
                yield from self._on_fresh_seeds(winner, "winner")
            for contrast in contrasts(design, winners).values():
                for entry in (*contrast.credit, *contrast.blame):
                    yield from self._on_fresh_seeds(entry, "twin")

    def _recommended(self) -> Iterator[Wanted]:
        """Train the model to keep if need be. Without a model, fresh seeds give the final score."""
        header, trials = self._header, self._reruns.trials
        if (best := recommended(header, trials, self._reruns.runs)) is None:
            return
        entry = Entry(best, header.design.kept_params(best.params))
        if not describe(header).keeps_model:
            yield from self._on_fresh_seeds(entry, "winner")
            if not best.outcome.files:
                return
        # The ledger holds the weights or the files of the search's best trial only.
        is_held = best.number in self._context.ledger.with_weights()
        if not is_held or self._context.trainer.retrains_to_keep(entry.params):
            yield Wanted(entry, "winner", KEPT)

    def _on_fresh_seeds(self, entry: Entry, role: Role) -> list[Wanted]:
        return [Wanted(entry, role, repeat) for repeat in range(self._seeds)]
