"""Draws the conclusion once all stages have finished: the verdicts, the model and the warnings."""

from pathlib import Path

from sweeps.analysis.advice import Findings
from sweeps.analysis.finals import recommended
from sweeps.backends.base import Trainer
from sweeps.errors import SweepFailed
from sweeps.ledger.database import Ledger
from sweeps.records import KEPT, Conclusion
from sweeps.stages.comparison import compare
from sweeps.stages.search import no_result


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
    conclusion = conclusion.model_copy(update={"arms": found.arms, "scored": scored})
    return conclusion.model_copy(update={"warnings": [*trainer.advise(found, conclusion), *notes]})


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
