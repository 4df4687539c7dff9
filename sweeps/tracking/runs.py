"""These pure functions build the content of each MLflow run from the ledger's records."""

import json
import re
from dataclasses import dataclass

from sweeps import records
from sweeps.backends.registry import describe
from sweeps.records import (
    BlendRun,
    Curves,
    FreshRun,
    Header,
    KeptRun,
    Outcome,
    RetiredRun,
    Scores,
    Status,
    Trial,
)
from sweeps.records.wording import settings_text, value_text
from sweeps.report.story import story
from sweeps.report.verdict import arm_rows, short_legend

# MLflow's cost grows with each point, and its charts need few.
CURVE_POINTS = 12
CURVE_PREFIX = "curve/"
_TAG_LENGTH = 5000

SWEEP_TAG = "regsweep.sweep"  # the ledger's id
KEY_TAG = "regsweep.run"  # which of the ledger's records
ERROR_TAG = "regsweep.error"
PARENT_TAG = "mlflow.parentRunId"
NOTE_TAG = "mlflow.note.content"
NOTED_TAG = "regsweep.noted"  # who wrote an experiment's note, and its checksum
USER_TAG = "mlflow.user"
VIEW_TAG = "mlflow.sharedViewState."

_STATUS = {
    "pending": "RUNNING",
    "complete": "FINISHED",
    "pruned": "FINISHED",
    "diverged": "FAILED",
    "failed": "FAILED",
}
# For each role of a run after the search: the tag that holds its trial, and how its name starts.
_ROLES = {
    "final": ("regsweep.final", "final of"),
    "winner": ("regsweep.confirms", "confirm"),
    "retired": ("regsweep.confirms", "confirm"),
    "kept": ("regsweep.confirms", "model to keep"),
    "twin": ("regsweep.twin", "twin of"),
    "candidate": ("regsweep.candidate", "blend candidate"),
    "retrained": ("regsweep.retrained", "blend member"),
}


@dataclass(frozen=True)
class Run:
    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]  # key, value, step
    status: str
    start: int  # milliseconds since 1970
    end: int


def trial_run(header: Header, trial: Trial) -> Run:
    scores = {} if trial.value is None else {"value": trial.value}
    scores |= _named(_validation(header), _scores(header, trial.outcome))
    if trial.state == "complete":
        costs = (
            goal.metric for goal in header.goals[1:] if goal.metric not in trial.outcome.scores
        )
        scores |= {cost: trial.outcome.measured(cost) for cost in costs}
    tags = {"regsweep.trial": str(trial.number)}
    tags |= {"regsweep.worker": trial.worker} if trial.worker else {}
    return _child_run(header, trial, trial, f"{trial.number} {trial.arm}", tags, scores)


def confirmation_run(header: Header, run: records.Run, trial: Trial) -> Run:
    """Describe a run after the search. Its scores get other names, so as not to rank as a trial."""
    stage = run.role if run.role in ("final", "candidate") else "confirmed"
    scores = _named(f"{stage}_{_validation(header)}", _scores(header, run.outcome))
    tag, title = _ROLES[run.role]
    tags = {tag: str(trial.number)}
    if isinstance(run, FreshRun | RetiredRun) and describe(header).keeps_model:
        scores |= _named("test_", run.test)
    if isinstance(run, BlendRun):
        title += f" {run.learner or run.preset or trial.arm}"
    elif not isinstance(run, KeptRun):
        title += f" {trial.arm}, seed {run.repeat}"
        tags["regsweep.seed"] = str(run.repeat)
    trained = trial.model_copy(update={"params": run.params})
    return _child_run(header, run, trained, title, tags, scores)


def _scores(header: Header, outcome: Outcome) -> Scores:
    """Return an outcome's scores. A training that is still running has one, from its curve.

    For a script or a function, that is the latest value of the search's metric. For a network, it
    is the validation loss of the weights that it would keep if it ended now.
    """
    if outcome.state != "pending":
        return outcome.scores
    curves = outcome.curves
    if curves and curves.kept_epoch in curves.epochs:
        return {"loss": curves.validation_loss[curves.epochs.index(curves.kept_epoch)]}
    points = outcome.series.get(header.goal.metric)
    return {header.goal.metric: points[-1][1]} if points else {}


def _validation(header: Header) -> str:
    return describe(header).score_prefixes[0]


def _named(prefix: str, scores: Scores) -> Scores:
    return {_key(prefix + name): score for name, score in scores.items()}


def _key(name: str) -> str:
    """Replace the characters that MLflow refuses in a metric's name."""
    return re.sub(r"[^\w -]", "_", name)[:200] or "_"


def _child_run(
    header: Header,
    record: Trial | records.Run,
    trial: Trial,
    title: str,
    tags: dict[str, str],
    scores: Scores,
) -> Run:
    outcome = record.outcome
    axes = header.design.axes
    swept = {key: x for key, x in trial.params.items() if key in axes and axes[key].swept}
    shown = {key: x for key, x in swept.items() if (key, x) not in header.design.methods.items()}
    tags = {**tags, "regsweep.arm": trial.arm, "regsweep.state": outcome.state}
    tags |= {"regsweep.split": str(trial.split)} if header.design.splits > 1 else {}
    tags |= {"regsweep.output": outcome.output[-_TAG_LENGTH:]} if outcome.output else {}
    metrics = [(key, value, 0) for key, value in {"epochs": outcome.epochs, **scores}.items()]
    series = {CURVE_PREFIX + _key(name): points for name, points in outcome.series.items()}
    metrics += [(key, x, epoch) for key, points in series.items() for epoch, x in points]
    return Run(
        name=f"{title}: {settings_text(shown)}"[:200].rstrip(": "),
        tags=tags | ({ERROR_TAG: outcome.error[:_TAG_LENGTH]} if outcome.error else {}),
        params={key: value_text(x, exact=True)[:_TAG_LENGTH] for key, x in trial.params.items()},
        metrics=metrics + _curve_points(outcome.curves),
        status=_STATUS[outcome.state],
        start=_ms(record.asked),
        end=_ms(record.ended or record.asked),
    )


def sweep_run(header: Header, status: Status, best: Trial | None) -> Run:
    subject = header.subject
    data = subject.data.model_dump(include={"source", "checksum", "target"}) if subject.data else {}
    params = {
        **{f"data.{key}": value for key, value in data.items()},
        **({"code": subject.code.written} if subject.code else {}),
        "seed": str(header.spec.seed),
        "metric": header.goal.metric,
        **{f"version.{library}": version for library, version in header.versions.items()},
    }
    tags: dict[str, str] = {"regsweep.state": status.state}
    metrics = []
    if status.conclusion and best:
        tags |= {
            "regsweep.best_trial": str(best.number),
            "regsweep.best": settings_text(best.params)[:_TAG_LENGTH],
        }
        scores = _named(f"best_{_validation(header)}", best.outcome.scores)
        scores |= _named(describe(header).score_prefixes[1], status.conclusion.test)
        for result in status.conclusion.arms:
            if result.effect:
                scores[f"gain/{result.arm.name}"] = result.effect.gain
                scores[f"chance/{result.arm.name}"] = result.effect.chance
        tags[NOTE_TAG] = description(header, status, best)
        metrics = [(key, value, 0) for key, value in scores.items()]
    ended = {"finished": "FINISHED", "failed": "FAILED"}.get(status.state, "KILLED")
    return Run(header.name, tags, params, metrics, ended, _ms(header.created), _ms(status.changed))


def _ms(seconds: float) -> int:
    return int(seconds * 1000)


def description(header: Header, status: Status, best: Trial) -> str:
    """Write the verdict in Markdown, within the length of a tag."""
    told = story(header, status, best)
    assert told and status.conclusion
    lines = []
    for paragraph in (told.opening, *told.advice, describe(header).purpose):
        lines += [_literal(paragraph), ""]
    if status.conclusion.arms:
        tested = _literal(describe(header).tested)
        lines += [f"| arm | {tested} | gain | 95% interval | verdict | chance |", "|---" * 6 + "|"]
        for row in arm_rows(header, status.conclusion):
            cells = (f"`{row.arm}`", row.score, row.gain, row.interval, row.verdict)
            lines.append(f"| {' | '.join(cells)} | {_literal(row.chance)} |")
        lines += ["", _literal(short_legend(header, status))]
    return "\n".join(lines)[:_TAG_LENGTH]


def _literal(text: str) -> str:
    """Escape text with character references, which neither Markdown nor HTML takes for markup."""
    return re.sub(
        r"[^\w ,;.'%=():+-]|:(?! )|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.",
        lambda m: f"&#{ord(m[0])};",
        text,
    )


def saved_view(header: Header, run_id: str) -> str:
    """Build a view for MLflow's runs page: best trials first, with scores and swept keys.

    Without it the page folds the trials away below their parent and shows none of their values.
    """
    swept = [f"params.`{key}`" for key, axis in header.design.axes.items() if axis.swept]
    scores = [header.goal.metric]
    if describe(header).keeps_model:
        scores.append("loss")  # While a network trains, it has no other score.
    names = [
        f"{stage}{_validation(header)}{score}"
        for stage in ("", "final_", "confirmed_")
        for score in scores
    ]
    names.append("epochs")
    metrics = [f"metrics.`{_key(name)}`" for name in dict.fromkeys(names)]
    view = {
        "searchFilter": f"tags.`{SWEEP_TAG}` = '{header.id}'",
        "orderByKey": metrics[0],
        "orderByAsc": header.goal.direction == "min",
        "selectedColumns": [*metrics, *swept],
        "runsExpanded": {run_id: True},
        "autoRefreshEnabled": True,
    }
    return json.dumps(view)


def _curve_points(curves: Curves | None) -> list[tuple[str, float, int]]:
    """Thin the curves for MLflow. The kept epoch is always among them."""
    if not curves or not curves.epochs:
        return []
    last = len(curves.epochs) - 1
    spaced = [round(last * point / (CURVE_POINTS - 2)) for point in range(CURVE_POINTS - 1)]
    kept = [place for place, epoch in enumerate(curves.epochs) if epoch == curves.kept_epoch]
    steps = curves.steps
    by_step = {steps[place]: place for place in [*spaced, *kept]}
    lines = {"curve/train_loss": curves.train_loss, "curve/val_loss": curves.validation_loss}
    return [
        (key, losses[place], step)
        for key, losses in lines.items()
        for step, place in sorted(by_step.items())
    ]
