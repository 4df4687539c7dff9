"""The finals: they train each arm's best settings on further seeds, in up to three rounds."""

from collections.abc import Iterator

from sweeps.records import FinalRun, without_refit
from sweeps.stages.base import Context
from sweeps.stages.reruns import Reruns
from sweeps.verdict.finals import ROUNDS, Standings

# Under a limit on the time, the fresh seeds get the rest.
_TIME_SHARE = 0.7
_SEEDS_TO_FOLLOW = 4


class Finals(Reruns):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "final")
        status = context.ledger.status()
        self._rounds = list(range(ROUNDS if status.start.seeds else 0))
        self._time_share = _TIME_SHARE
        self._to_follow = _SEEDS_TO_FOLLOW * len(self._header.design.arms)
        if status.bill:
            context.meter.expect(status.bill.finals + status.bill.confirm + status.bill.blend)
        self._begin("runs in the finals")

    def _ask_for_more(self) -> None:
        """Once nothing is pending, ask for the first round that has anything left to run."""
        while self.finished and self._rounds:
            self._ask(self._round(self._rounds.pop(0)))
        if self.finished and self._header.design.compares:
            self._record_choices()

    def _record_choices(self) -> None:
        choices = {}
        for split in range(self._header.design.splits):
            if choice := Standings(self._header, self._trials, self._runs, split).choice():
                choices[split] = choice
        self._ledger.set_status(self._ledger.status().now(choices=choices))

    def _round(self, number: int) -> Iterator[FinalRun]:
        for split in range(self._header.design.splits):
            standings = Standings(self._header, self._trials, self._runs, split)
            for entry in standings.round(number):
                params = without_refit(entry.params)
                for repeat in range(standings.seeds(entry)):
                    yield FinalRun(trial=entry.trial, params=params, repeat=repeat)
