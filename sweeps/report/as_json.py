"""The JSON that commands print. Its keys are public, so a record's new field stays out of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import BASELINE, Conclusion, Gain, Goal, Header, Outcome, Scores, Trial, plain
from sweeps.report.decision import headline, no_verdict, points
from sweeps.report.explanations import doubt, explanation

_ARM = {"state", "trial", "params", "seeds", "validation", "test"}
_GAIN = {"gain", "interval", "verdict", "narrowed_by", "negligible", "also", "needs"}
_ARM_COSTS = {"epochs", "passes", "multiplications"}
_DATA = {"source", "checksum", "target", "task", "classes", "rows", "columns", "warnings"}
_DATA_INPUTS = {"splitting", "unlabelled", "input_shape", "inputs"}
_AXIS = {"values", "low", "high", "log", "integer", "step", "swept", "when"}


def sweep_object(sweep: Snapshot) -> dict[str, Any]:
    tracked, arms, conclusion = sweep.tracked, arm_objects(sweep), sweep.conclusion
    trials = [
        {
            "number": t.number,
            "arm": t.arm,
            "state": t.state,
            "params": plain(t.params),
            "value": t.value,
        }
        | ({"split": t.split} if sweep.header.design.splits > 1 else {})
        | ({"values": _values(t, sweep.header.goals)} if sweep.header.goals[1:] else {})
        | ({"reused": True} if t.reused else {})
        | ({"error": t.outcome.error} if t.outcome.error else {})
        | ({"curves": _curves(t.outcome)} if t.state == "pending" and t.outcome.epochs else {})
        for t in sweep.trials
    ]
    return {
        "name": sweep.folder.name,
        "state": sweep.state,
        "metric": sweep.header.goal.metric,
        "direction": sweep.header.goal.direction,
        "error": sweep.status.error,
        "budget": {"trials": sweep.status.search.budget, "cut": sweep.status.search.is_cut},
        "test_scorings": sweep.status.looks,
        "trials": trials,
        "best": best_object(sweep),
        **({"pareto": [t.number for t in sweep.front]} if sweep.header.goals[1:] else {}),
        "verdict": headline(sweep.header, conclusion) if conclusion else None,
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


def _curves(outcome: Outcome) -> dict[str, Any]:
    """Give each curve so far as a list of an epoch and a value."""
    if (curves := outcome.curves) is None:
        return outcome.series
    lines = {"train_loss": curves.train_loss, "val_loss": curves.validation_loss}
    return {name: [*zip(curves.epochs, own, strict=True)] for name, own in lines.items()}


def _kept_model(conclusion: Conclusion | None) -> dict[str, Any]:
    if conclusion is None:
        return {"blend": None, "thresholds": [], "peers": {}, "importances": {}}
    return {
        "blend": conclusion.blend and conclusion.blend.model_dump(mode="json"),
        "thresholds": [own.model_dump(exclude={"curve"}) for own in conclusion.decisions],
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
    if (best := sweep.best) is None:
        return None
    return {
        "number": best.number,
        "arm": best.arm,
        "params": plain(sweep.header.design.kept_params(best.params)),
        "value": best.value,
        "test": (sweep.conclusion and sweep.conclusion.test) or None,
    } | ({"files": str(sweep.folder.files)} if sweep.conclusion and sweep.conclusion.files else {})


def arm_objects(sweep: Snapshot) -> list[dict[str, Any]]:
    """Describe each arm, the baseline first."""
    if (conclusion := sweep.conclusion) is None:
        return []
    arms = []
    for result in conclusion.arms:
        fields: dict[str, Any] = {"arm": result.arm.name}
        fields |= result.model_dump(mode="json", include=_ARM | _ARM_COSTS)
        fields["left_out"] = result.left_out and _gain_object(result.left_out)
        fields |= {} if result.arm == BASELINE else _gain_object(result.effect)
        fields["note"] = doubt(conclusion, result)
        if result.arm != BASELINE:
            fields["explanation"] = explanation(sweep.header, conclusion, result)
        arms.append(fields)
    return arms


def _gain_object(gain: Gain | None) -> dict[str, Any]:
    if gain:
        return gain.model_dump(mode="json", include=_GAIN)
    unmeasured = {"verdict": "unclear", "negligible": False, "also": {}, "needs": {}}
    return {key: unmeasured.get(key) for key in Gain.model_fields if key in _GAIN}


def check_object(header: Header, trials: Mapping[str, float]) -> dict[str, Any]:
    data, axes = header.subject.data, header.design.axes
    read = data and data.model_dump(include=_DATA | _DATA_INPUTS, exclude_none=True)
    return {
        "name": header.name,
        **({"classes": None} | read if read else {}),
        "params": {k: x.model_dump(include=_AXIS, exclude_defaults=True) for k, x in axes.items()},
        "trials": {arm: count if math.isfinite(count) else None for arm, count in trials.items()},
        "keep": "blend" if header.design.blend else "best",
        "notes": [*header.notes, *filter(None, [no_verdict(header)])],
    }


def _values(trial: Trial, goals: Sequence[Goal]) -> Scores | None:
    complete = trial.state == "complete"
    return (
        {goal.metric: trial.outcome.measured(goal.metric) for goal in goals} if complete else None
    )
