"""Draws the conclusion once all stages have finished: the verdicts, the model and the warnings."""

from dataclasses import replace
from pathlib import Path

from sweeps.backends.base import Prepared, Trainer
from sweeps.errors import SweepFailed
from sweeps.ledger.database import Ledger
from sweeps.records import Conclusion, KeptRun
from sweeps.stages.search import no_result
from sweeps.system.files import Payload
from sweeps.verdict.advice import Findings
from sweeps.verdict.comparison import compare
from sweeps.verdict.finals import recommended
from sweeps.verdict.reading import rival_winners


def conclude(ledger: Ledger, prepared: Prepared, model_folder: Path) -> Conclusion:
    """Compare the arms, and write the model to keep. Raises SweepFailed if there is no result."""
    header, status, trials, runs = ledger.header, ledger.status(), ledger.trials(), ledger.runs()
    best = recommended(header, trials, status)
    if best is None:
        raise no_result(header, trials)
    found = Findings(header, trials, runs, best)
    comparison = compare(found, status, prepared.scorer, ledger.payload)
    found = replace(found, arms=comparison.arms)
    more: dict[str, object] = {
        "arms": [*found.arms],
        "overall": comparison.overall,
        "has_finals": bool(found.arms) and not status.has_no_finals,
        "is_modelled": bool(found.arms and status.has_no_finals),
        "scored": comparison.scored,
    }
    if status.search.score and not status.start.spec.search.score:
        more["rivals"] = rival_winners(trials, status.search.score, header.goals)
    conclusion = keep_model(ledger, prepared.trainer, found, model_folder).model_copy(update=more)
    notes = dict.fromkeys(note for run in runs for note in run.outcome.notes)
    warnings = [*prepared.trainer.advise(found, conclusion), *notes]
    return conclusion.model_copy(update={"warnings": warnings})


def keep_model(ledger: Ledger, trainer: Trainer, found: Findings, folder: Path) -> Conclusion:
    return trainer.keep(found, lambda: _kept_weights(ledger, found), ledger.payload, folder)


def _kept_weights(ledger: Ledger, found: Findings) -> Payload:
    """Return the weights from the search, unless the trial was trained again to be kept."""
    for run in found.runs:
        if isinstance(run, KeptRun) and run.trial == found.best.number:
            if run.state != "complete":
                cause = run.outcome.error or "Lower the top of params.lr"
                raise SweepFailed(
                    f"training trial {run.trial} again, to keep it, {run.state}. {cause}."
                )
            return ledger.stored_payload(run.number)
    return ledger.weights(found.best.number)
