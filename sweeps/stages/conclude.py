"""Draws the conclusion once all stages have finished: the verdicts, the model and the warnings."""

from pathlib import Path
from typing import Any

from sweeps.backends.base import Trainer
from sweeps.errors import SweepFailed
from sweeps.ledger.database import Ledger
from sweeps.records import KEPT, Conclusion, Trial, Winner
from sweeps.stages.comparison import compare
from sweeps.stages.search import no_result
from sweeps.verdict.advice import Findings
from sweeps.verdict.finals import recommended
from sweeps.verdict.reading import rival_winners


def conclude(ledger: Ledger, trainer: Trainer, model_folder: Path) -> Conclusion:
    """Compare the arms, and write the model to keep. Raises SweepFailed if there is no result."""
    trials, runs = ledger.trials(), ledger.confirmations()
    if (best := recommended(ledger.header, trials, runs)) is None:
        raise no_result(trials, trainer.divergence)
    arms = compare(ledger, trainer, trials, runs, best)
    found = Findings(ledger.header, trials, runs, best, arms)
    conclusion = keep_model(ledger, trainer, found, model_folder)
    notes = dict.fromkeys(note for run in runs for note in run.outcome.notes)
    scored = trainer.scored_rows(ledger.status().seeds) if found.arms else None
    more = {"arms": found.arms, "scored": scored, "rivals": _rivals(ledger, trials)}
    conclusion = conclusion.model_copy(update=more)
    return conclusion.model_copy(update={"warnings": [*trainer.advise(found, conclusion), *notes]})


def _rivals(ledger: Ledger, trials: list[Trial]) -> list[Winner]:
    status = ledger.status()
    search: Any = status.spec.get("search", {})
    if "score" in search or status.score is None:
        return []
    return rival_winners(trials, status.score, ledger.header.goals)


def keep_model(ledger: Ledger, trainer: Trainer, found: Findings, folder: Path) -> Conclusion:
    return trainer.keep(found, lambda: _kept_weights(ledger, found), ledger.payload, folder)


def _kept_weights(ledger: Ledger, found: Findings) -> bytes:
    """Return the weights from the search, unless the trial was trained again to be kept."""
    for run in found.confirmations:
        if (run.trial, run.repeat) == (found.best.number, KEPT):
            if run.state != "complete":
                cause = run.outcome.error or "Lower the top of params.lr"
                raise SweepFailed(
                    f"training trial {run.trial} again, to keep it, {run.state}. {cause}."
                )
            return ledger.payload(run.number)
    return ledger.weights(found.best.number)
