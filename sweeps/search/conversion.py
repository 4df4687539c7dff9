"""A sweep's trials as an Optuna study in the keys' own values, for Optuna's plots and dashboard."""

import datetime
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState, create_trial
from sqlalchemy.engine import make_url
from sqlalchemy.exc import SQLAlchemyError

from sweeps.errors import BadInput
from sweeps.records import Axis, Header, Trial, Value
from sweeps.records.wording import value_text
from sweeps.search.studies import new_study, quietly
from sweeps.spec.axis import distinct, encode

_IN_RANGE = "in range"
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


def to_study(
    header: Header, trials: Sequence[Trial], storage: str | None, label: str | None = None
) -> optuna.Study:
    """Create the study. Errors call the storage by its `label`, if it has one."""
    label = label or storage
    try:
        study = new_study(header.goals, storage=storage, study_name=header.name)
    except optuna.exceptions.DuplicatedStudyError:
        raise BadInput(f"{label} has a study {header.name!r}, and is left as it is.") from None
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        raise BadInput(f"{label} cannot hold a study: {str(error).splitlines()[0]}") from None
    with quietly():
        study.set_metric_names([goal.metric for goal in header.goals])
    study.add_trials(_frozen(header, trial) for trial in trials if trial.ended)
    return study


def stored_study(name: str, storage: str) -> optuna.Study:
    return optuna.load_study(study_name=name, storage=storage)


def sqlite_file(storage: str) -> Path | None:
    """Return the file that a storage's URL names, or None for a server or for memory."""
    try:
        url = make_url(storage)
    except (SQLAlchemyError, ValueError):
        return None
    name = url.database or ""
    if "uri" in url.query:
        name = urlsplit(name).path
    if url.get_backend_name() != "sqlite" or url.query.get("mode") == "memory":
        return None
    return None if name in ("", ":memory:") else Path(name)


def _frozen(header: Header, trial: Trial) -> FrozenTrial:
    outcome = trial.outcome
    swept = list(_params(header, trial))
    curve: dict[int, float] = dict(outcome.series.get(header.goal.metric, ()))
    if outcome.curves:
        curve = dict(zip(outcome.curves.steps, outcome.curves.validation_loss, strict=True))
    complete = trial.state == "complete"
    frozen = create_trial(
        state=_STATES.get(trial.state, TrialState.FAIL),
        values=[outcome.measured(goal.metric) for goal in header.goals] if complete else None,
        params={name: value for name, value, _ in swept},
        distributions={name: distribution for name, _, distribution in swept},
        intermediate_values={} if len(header.goals) > 1 else curve,
        user_attrs={"trial": trial.number, "arm": trial.arm, "state": trial.state},
    )
    frozen.datetime_start = datetime.datetime.fromtimestamp(trial.asked)
    frozen.datetime_complete = datetime.datetime.fromtimestamp(trial.ended or trial.asked)
    return frozen


def _params(header: Header, trial: Trial) -> Iterator[tuple[str, Any, BaseDistribution]]:
    """List a trial's params for Optuna. A range with values beside it also gets a choice KEY_is."""
    for key, value in trial.params.items():
        axis = header.design.axes[key]
        if not axis.swept:
            continue
        listed = distinct(axis.values)
        if key in header.design.methods:
            listed = distinct([*listed, header.design.methods[key]])
        if axis.low is None:
            labels = _labels(listed)
            place = encode(Axis(values=listed), value)
            yield key, labels[int(place or 0)], CategoricalDistribution(labels)
            continue
        span = axis.model_copy(update={"values": ()})
        inside = encode(span, value) is not None
        if beside := [value_text(x, exact=True) for x in listed if encode(span, x) is None]:
            which = _IN_RANGE if inside else value_text(value, exact=True)
            yield f"{key}_is", which, CategoricalDistribution([_IN_RANGE, *beside])
        if inside:
            yield key, value, _range(axis)


def _labels(values: Sequence[Value]) -> list[Any]:
    """Turn choices into text where Optuna needs that: it stores no lists, and equates 1 and 1.0."""
    plain = len(set(values)) == len(values) and not any(isinstance(x, tuple) for x in values)
    return [x if plain else value_text(x, exact=True) for x in values]


def _range(axis: Axis) -> BaseDistribution:
    assert axis.low is not None and axis.high is not None
    if axis.integer:
        return IntDistribution(int(axis.low), int(axis.high), axis.log, int(axis.step or 1))
    return FloatDistribution(axis.low, axis.high, axis.log, axis.step)
