"""The blend: it trains candidates over folds, and then the chosen ones again on all rows."""

from sweeps.backends.packs import Pack, PackResult
from sweeps.stages.base import Context
from sweeps.stages.reruns import Reruns, RerunStage, Wanted
from sweeps.verdict.candidates import candidates, complete_runs
from sweeps.verdict.finals import recommended
from sweeps.verdict.twins import Entry


class Blend(RerunStage):
    def __init__(self, context: Context) -> None:
        self._context, self._blender = context, context.trainer.blender
        self._reruns = reruns = Reruns(context, "candidate", "retrained", alone=True)
        header = context.ledger.header
        best = self._blender and recommended(header, reruns.trials, reruns.runs)
        self._offered = candidates(header, reruns.trials, best) if best else []
        reruns.ask(Wanted(own.entry, "candidate", 0, own.preset) for own in self._offered)
        self._ask_for_retraining()
        context.progress.begin("trainings for the blend", 0, reruns.pending)

    def record(self, pack: Pack, result: PackResult) -> None:
        self._reruns.record(pack, result)
        if pack.purpose == "blend":
            self._ask_for_retraining()
        ended = self._reruns.ended
        self._context.progress.advance(ended, ended + self._reruns.pending, None)

    def _ask_for_retraining(self) -> None:
        reruns, blender = self._reruns, self._blender
        waits = any(run.role == "candidate" and run.state == "pending" for run in reruns.runs)
        runs = complete_runs(self._offered, reruns.runs, "candidate")
        if blender and blender.plan.retrains and runs and not waits:
            picks = blender.picks(runs, self._context.ledger.payload)
            reruns.ask(
                Wanted(
                    Entry(reruns.trials[run.trial], run.params or {}), "retrained", 0, run.preset
                )
                for run, count in zip(runs, picks, strict=True)
                if count
            )
