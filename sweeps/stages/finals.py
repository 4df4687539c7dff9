"""The finals: they train each arm's best settings on further seeds, in up to three rounds."""

from sweeps.backends.packs import Pack, PackResult
from sweeps.records import without_refit
from sweeps.stages.base import Context
from sweeps.stages.reruns import Reruns, RerunStage, Wanted
from sweeps.verdict.finals import ROUNDS, Standings
from sweeps.verdict.twins import Entry


class Finals(RerunStage):
    def __init__(self, context: Context) -> None:
        self._context, self._reruns = context, Reruns(context, "final")
        self._rounds = iter(range(ROUNDS if context.ledger.status().seeds else 0))
        self._ask()
        context.progress.begin("runs in the finals", 0, self._reruns.pending)

    def record(self, pack: Pack, result: PackResult) -> None:
        self._reruns.record(pack, result)
        self._ask()
        ended = self._reruns.ended
        self._context.progress.advance(ended, ended + self._reruns.pending, None)

    def _ask(self) -> None:
        """Once nothing is pending, ask for the first round that has anything left to run."""
        header, reruns = self._context.ledger.header, self._reruns
        while not reruns.pending and (number := next(self._rounds, None)) is not None:
            splits = range(header.design.splits)
            reruns.ask(
                Wanted(Entry(entry.trial, without_refit(entry.params)), "final", repeat)
                for standings in [Standings(header, reruns.trials, reruns.runs, s) for s in splits]
                for entry in standings.round(number)
                for repeat in range(standings.seeds(entry))
            )
