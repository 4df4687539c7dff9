"""What each MLflow run of a sweep says. Pure: the same records give the same runs."""

import io
import json
from dataclasses import dataclass

import numpy as np
from ruamel.yaml import YAML

from sweeps.records import Curves, Header, Status, Trial
from sweeps.wording import settings_text, value_text

# MLflow's cost grows with each point, and its charts need few.
CURVE_POINTS = 12

_STATUS = {"complete": "FINISHED", "pruned": "FINISHED", "diverged": "FAILED", "failed": "FAILED"}


@dataclass(frozen=True)
class Run:
    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]  # key, value, step
    status: str
    start: float
    end: float


def trial_run(header: Header, trial: Trial) -> Run:
    outcome = trial.outcome
    swept = {key: x for key, x in trial.params.items() if header.axes[key].swept}
    metrics = [(f"val_{name}", value, 0) for name, value in outcome.scores.items()]
    if trial.value is not None:
        metrics += [("value", trial.value, 0), ("epochs", outcome.epochs, 0)]
    tags = {
        "regsweep.trial": str(trial.number),
        "regsweep.arm": trial.arm,
        "regsweep.state": trial.state,
    }
    return Run(
        name=f"{trial.number} {trial.arm}: {settings_text(swept)}"[:200].rstrip(": "),
        tags=tags | ({"regsweep.error": outcome.error} if outcome.error else {}),
        params={key: value_text(x, exact=True) for key, x in trial.params.items()},
        metrics=metrics + _curve_points(outcome.curves),
        status=_STATUS[trial.state],
        start=trial.asked,
        end=trial.ended or trial.asked,
    )


def sweep_run(header: Header, status: Status, best: Trial | None) -> Run:
    params = {
        "data.source": header.data.source,
        "data.checksum": header.data.checksum,
        "data.target": header.data.target,
        "seed": str(header.spec["seed"]),
        "metric": header.metric,
        **{f"version.{library}": version for library, version in header.versions.items()},
    }
    tags: dict[str, str] = {"regsweep.state": status.state}
    metrics = []
    if status.conclusion and best:
        tags |= {
            "regsweep.best_trial": str(best.number),
            "regsweep.best": settings_text(best.params),
        }
        scores = {f"best_val_{name}": x for name, x in best.outcome.scores.items()}
        scores |= {f"test_{name}": x for name, x in status.conclusion.test.items()}
        metrics = [(key, value, 0) for key, value in scores.items()]
    ended = {"finished": "FINISHED", "failed": "FAILED"}.get(status.state, "KILLED")
    return Run(header.name, tags, params, metrics, ended, header.created, status.changed)


def sweep_yaml(header: Header, status: Status) -> str:
    """The sweep file as it runs: after --set, and with its latest budget."""
    tree = {key: value for key, value in header.spec.items() if value != {}}
    if isinstance(search := tree["search"], dict) and status.budget:
        tree["search"] = {**search, "trials": status.budget}
    YAML().dump(tree, text := io.StringIO())
    return text.getvalue()


def saved_view(header: Header, run_id: str) -> str:
    """The state of MLflow's runs page: best trials first, with their scores and swept keys.

    Without it the page folds the trials away below their parent and shows none of their values.
    """
    swept = [f"params.`{key}`" for key, axis in header.axes.items() if axis.swept]
    view = {
        "searchFilter": f"tags.`regsweep.sweep` = '{header.id}'",
        "orderByKey": f"metrics.`val_{header.metric}`",
        "orderByAsc": header.direction == "min",
        "selectedColumns": [f"metrics.`val_{header.metric}`", *swept],
        "runsExpanded": {run_id: True},
    }
    return json.dumps(view)


def _curve_points(curves: Curves | None) -> list[tuple[str, float, int]]:
    """Steps are epochs. The kept epoch is always among them."""
    if not curves or not curves.epochs:
        return []
    spaced = np.linspace(0, len(curves.epochs) - 1, CURVE_POINTS - 1).round().astype(int).tolist()
    kept = [place for place, epoch in enumerate(curves.epochs) if epoch == curves.kept_epoch]
    by_step = {round(curves.epochs[place]): place for place in [*spaced, *kept]}
    lines = {"curve/train_loss": curves.train_loss, "curve/val_loss": curves.validation_loss}
    return [
        (key, losses[place], step)
        for key, losses in lines.items()
        for step, place in sorted(by_step.items())
    ]
