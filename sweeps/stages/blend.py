"""The blend: it trains candidates over folds, and then the chosen ones again on all rows."""

from sweeps.records import BlendRun
from sweeps.stages.base import Context
from sweeps.stages.reruns import Reruns
from sweeps.verdict.blending import candidates, chosen
from sweeps.verdict.finals import recommended


class Blend(Reruns):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "candidate", "retrained", alone=True)
        self._offered: list[BlendRun] = []
        status = self._ledger.status()
        best = self._header.design.blend and recommended(self._header, self._trials, status)
        if best:
            self._offered = candidates(self._header, self._trials, best)
        self._ask(self._offered)
        self._begin("trainings for the blend")

    def _ask_for_more(self) -> None:
        plan, truth = self._header.design.blend, self._context.prepared.blend_truth
        if plan and truth and plan.retrains and self.finished:
            picks = chosen(self._offered, self._runs, truth, self._ledger.payload)
            self._ask(run.on_all_rows() for run, _ in picks)
