"""The JSON that commands print. Its keys are public, so a record's new field stays out of it."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import BASELINE, Bill, Conclusion, Gain, Header, Outcome, Trial, plain
from sweeps.report.decision import no_verdict, points
from sweeps.report.explanations import doubt, explanation
from sweeps.report.story import story_text

_ARM = {"state", "trial", "params", "seeds", "further_seeds", "validation", "test"}
_GAIN = {
    "gain",
    "interval",
    "verdict",
    "chance",
    "use",
    "narrowed_by",
    "negligible",
    "also",
    "needs",
}
_ARM_COSTS = {"epochs", "passes", "multiplications"}
_DATA = {"source", "checksum", "target", "task", "classes", "rows", "columns", "warnings"}
_DATA_INPUTS = {"splitting", "unlabelled", "input_shape", "inputs"}
_AXIS = {"values", "low", "high", "log", "integer", "step", "swept", "when"}


def sweep_object(sweep: Snapshot) -> dict[str, Any]:
    tracked = sweep.tracked
    conclusion = sweep.conclusion
    arms = arm_objects(sweep)
    pareto = {}
    if len(sweep.header.goals) > 1:
        pareto["pareto"] = [trial.number for trial in sweep.front]
    return {
        "name": sweep.folder.name,
        "state": sweep.state,
        "metric": sweep.header.goal.metric,
        "direction": sweep.header.goal.direction,
        "error": sweep.error,
        **_slurm_object(sweep),
        "budget": _budget_object(sweep),
        "test_scorings": sweep.status.looks,
        "trials": [_trial_object(sweep.header, trial) for trial in sweep.trials],
        "best": best_object(sweep),
        **pareto,
        "verdict": story_text(sweep),
        "overall": _gain_object(conclusion.overall) if conclusion and conclusion.overall else None,
        "decision": [asdict(point) for point in points(sweep.portable)],
        "baseline": arms[0] if arms else None,
        "effects": arms[1:],
        "scored": conclusion.scored.model_dump() if conclusion and conclusion.scored else None,
        "reference": conclusion.reference if conclusion else None,
        **_kept_model(conclusion),
        "warnings": sweep.portable.warnings,
        "notes": sweep.header.notes,
        "score": sweep.status.search.score,
        "mlflow": {
            "tracking_uri": sweep.tracking_uri,
            "experiment_id": tracked.experiment_id if tracked else None,
            "run_id": tracked.run_id if tracked else None,
        },
    }


def _slurm_object(sweep: Snapshot) -> dict[str, Any]:
    job = sweep.job
    if job is None or sweep.state == "finished":
        return {}
    return {"slurm": {"job": job.id, "state": job.state, "reason": job.seen and job.seen.reason}}


def _budget_object(sweep: Snapshot) -> dict[str, Any]:
    status = sweep.status
    return {
        "trials": status.search.budget,
        "cut": status.search.is_cut or status.spending.is_cut,
        # An older regsweep did not record how many networks each trial had.
        "trainings": sweep.trainings if status.bill or sweep.header.spec.trains_itself else None,
        "most_trainings": status.most_trainings,
        "repeated": status.spending.repeated,
    }


def _trial_object(header: Header, trial: Trial) -> dict[str, Any]:
    outcome = trial.outcome
    fields: dict[str, Any] = {
        "number": trial.number,
        "arm": trial.arm,
        "state": trial.state,
        "params": plain(trial.params),
        "value": trial.value,
    }
    if header.design.splits > 1:
        fields["split"] = trial.split
    if len(header.goals) > 1:
        fields["values"] = None
        if trial.state == "complete":
            fields["values"] = {goal.metric: outcome.measured(goal.metric) for goal in header.goals}
    if trial.reused:
        fields["reused"] = True
    if outcome.error:
        fields["error"] = outcome.error
    if trial.state == "pending" and outcome.epochs:
        fields["curves"] = _curves(outcome)
    return fields


def _curves(outcome: Outcome) -> dict[str, Any]:
    """Give each curve so far as a list of an epoch and a value."""
    curves = outcome.curves
    if curves is None:
        return outcome.series
    return {
        "train_loss": list(zip(curves.epochs, curves.train_loss, strict=True)),
        "val_loss": list(zip(curves.epochs, curves.validation_loss, strict=True)),
    }


def _kept_model(conclusion: Conclusion | None) -> dict[str, Any]:
    if conclusion is None:
        return {"blend": None, "thresholds": [], "peers": {}, "importances": {}}
    return {
        "blend": conclusion.blend.model_dump(mode="json") if conclusion.blend else None,
        "thresholds": [decision.model_dump(exclude={"curve"}) for decision in conclusion.decisions],
        "peers": conclusion.peers,
        "importances": conclusion.importances,
    }


def unstarted_object(name: str, error: str | None) -> dict[str, Any]:
    """Give the keys of `sweep_object` for a submitted sweep that has no ledger yet."""
    unknown = (
        "metric",
        "direction",
        "budget",
        "best",
        "verdict",
        "overall",
        "baseline",
        "scored",
        "reference",
        "score",
        "mlflow",
    )
    return {
        "name": name,
        "state": "failed" if error else "running",
        "error": error,
        "test_scorings": 0,
        **dict.fromkeys(unknown),
        **_kept_model(None),
        **{key: [] for key in ("trials", "effects", "decision", "warnings", "notes")},
    }


def best_object(sweep: Snapshot) -> dict[str, Any] | None:
    best = sweep.best
    if best is None:
        return None
    fields: dict[str, Any] = {
        "number": best.number,
        "arm": best.arm,
        "params": plain(sweep.header.design.kept_params(best.params)),
        "value": best.value,
        "test": None,
    }
    if sweep.conclusion and sweep.conclusion.test:
        fields["test"] = sweep.conclusion.test
    if sweep.conclusion and sweep.conclusion.files:
        fields["files"] = str(sweep.folder.files)
        if names := sweep.conclusion.ensemble:
            fields["ensemble"] = [str(sweep.folder.files / name) for name in names]
    if best.outcome.kept_epochs:
        fields["epochs"] = best.outcome.kept_epochs
    if sweep.conclusion and sweep.conclusion.saved:
        fields["saved"] = {str(key): x for key, x in sweep.conclusion.saved.items()}
    return fields


def arm_objects(sweep: Snapshot) -> list[dict[str, Any]]:
    """Describe each arm, the baseline first."""
    conclusion = sweep.conclusion
    if conclusion is None:
        return []
    arms = []
    for result in conclusion.arms:
        fields: dict[str, Any] = {"arm": result.arm.name}
        fields |= result.model_dump(mode="json", include=_ARM | _ARM_COSTS)
        fields["left_out"] = _gain_object(result.left_out) if result.left_out else None
        if result.arm != BASELINE:
            fields |= _gain_object(result.effect)
        fields["note"] = doubt(conclusion, result)
        if result.arm != BASELINE:
            fields["explanation"] = explanation(sweep.header, conclusion, result)
        arms.append(fields)
    return arms


def _gain_object(gain: Gain | None) -> dict[str, Any]:
    if gain:
        return gain.model_dump(mode="json", include=_GAIN)
    unmeasured = {"verdict": "unclear", "use": False, "negligible": False, "also": {}, "needs": {}}
    return {key: unmeasured.get(key) for key in Gain.model_fields if key in _GAIN}


def check_object(header: Header, trials: Mapping[str, float], bill: Bill) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": header.name}
    if data := header.subject.data:
        fields["classes"] = None
        fields |= data.model_dump(include=_DATA | _DATA_INPUTS, exclude_none=True)
    notes = list(header.notes)
    if reason := no_verdict(header):
        notes.append(reason)
    axes = header.design.axes
    return fields | {
        "params": {k: x.model_dump(include=_AXIS, exclude_defaults=True) for k, x in axes.items()},
        "trials": {arm: count if math.isfinite(count) else None for arm, count in trials.items()},
        "trainings": bill.total,
        "keep": "blend" if header.design.blend else "best",
        "notes": notes,
    }
