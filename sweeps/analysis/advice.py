"""The warnings that an expert would give on seeing a finished sweep. Each names the change."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sweeps.analysis.ranking import excess
from sweeps.records import (
    BASELINE,
    REFIT,
    ArmResult,
    Axis,
    Confirmation,
    Curves,
    Header,
    Scores,
    Trial,
    Value,
)
from sweeps.records.wording import score_text, value_text
from sweeps.spec.space import setting_of

_EDGE = 0.05  # of a range, on its own scale
_STILL_IMPROVING = 0.02  # of the validation loss, over the last quarter of the training
_NO_GAP = 0.1  # of the validation loss, between it and the training loss
_MANY_DIVERGED = 0.2
_TOO_SURE = 0.1  # of one over the rows, which is the least error that they can vouch for
_TOO_WIDE = 0.1  # of the baseline's shortfall from a perfect score


@dataclass(frozen=True)
class Findings:
    header: Header
    trials: Sequence[Trial]
    confirmations: Sequence[Confirmation]
    best: Trial
    arms: Sequence[ArmResult]
    test: Scores
    reference: Scores


def advise(found: Findings) -> list[str]:
    checks = [
        _learned_nothing,
        _not_refitted,
        _lost,
        _beyond_limits,
        _ignores_seed,
        _nothing_to_prune,
        _at_edge,
        _cut_short,
        _no_overfitting,
        _few_test_rows,
    ]
    if overconfident := list(_overconfident(found)):
        # These would blame the columns, or ask for the higher rate that makes it worse.
        misled = (_learned_nothing, _at_edge, _cut_short, _no_overfitting)
        checks = [check for check in checks if check not in misled]
    return [*overconfident, *(warning for check in checks for warning in check(found))]


def _overconfident(found: Findings) -> Iterator[str]:
    scores, data = found.best.outcome.scores, found.header.data
    is_trained = "max_epochs" in found.best.params
    if data and is_trained and found.header.metric == "loss" and scores.get("accuracy") == 1:
        rows = data.rows["validation"]
        if scores["loss"] < _TOO_SURE / rows:
            yield (
                f"The best trial gets all {rows:,} validation rows right, so the search favoured "
                "the most confident model, whose probabilities may be too extreme. Fix "
                "params.weight_decay at 1 or more, in a new sweep."
            )


def _learned_nothing(found: Findings) -> Iterator[str]:
    if found.header.data and found.test["loss"] > 0.99 * found.reference["loss"]:
        yield (
            "The best model does no better than one that ignores its inputs. Check the columns "
            "with `regsweep check`, and try other values of params.lr."
        )


def _not_refitted(found: Findings) -> Iterator[str]:
    if REFIT in found.header.fixed_methods and REFIT not in found.best.params:
        yield (
            "The kept model is not refitted, since the best trial has patience off. "
            "Fix params.patience, in a new sweep."
        )


def _lost(found: Findings) -> Iterator[str]:
    states, total = Counter(trial.state for trial in found.trials), len(found.trials)
    if states["diverged"] >= _MANY_DIVERGED * total:
        yield (
            f"{states['diverged']:,} of {total:,} trials diverged. "
            + (
                "Lower the top of params.lr, or of the strengths in the arms that diverged."
                if found.header.data
                else "The function gave no finite number for them."
            )
        )
    if failed := [trial for trial in found.trials if trial.outcome.error]:
        yield (
            f"{len(failed):,} of {total:,} trials failed. Mend the first error, in trial "
            f"{failed[0].number}: {failed[0].outcome.error}"
        )
    if errors := [run.outcome.error for run in found.confirmations if run.outcome.error]:
        yield f"{len(errors):,} runs on fresh seeds failed. The first error: {errors[0]}"
    seeds = max((arm.seeds for arm in found.arms), default=0)
    if unstable := [arm.arm for arm in found.arms if 0 < arm.seeds < seeds]:
        yield (
            f"The winner of {', '.join(unstable)} diverged or failed on some fresh seeds, and its "
            "score counts only the others."
            + " Lower the top of params.lr."
            * bool(found.header.data)
        )


def _beyond_limits(found: Findings) -> Iterator[str]:
    if excess(found.best.outcome, found.header.goals):
        yield "No trial is within search.within, so the nearest was chosen. Raise the limits."


def _ignores_seed(found: Findings) -> Iterator[str]:
    done = [run for run in found.confirmations if run.state == "complete"]
    scores = {(run.trial, run.outcome.scores.get(found.header.metric)) for run in done}
    if not found.header.data and len(done) > len(scores) == len({run.trial for run in done}):
        yield (
            "The function gives the same score for every seed, so the intervals have no width and "
            "say nothing of chance. Let the seed choose its split of the rows."
        )


def _nothing_to_prune(found: Findings) -> Iterator[str]:
    search = found.header.spec["search"]
    asked = isinstance(search, dict) and search.get("prune")
    if asked and not any(trial.outcome.rungs for trial in found.trials):
        yield (
            "search.prune did nothing, since no trial reached its first rung. Lower "
            "search.prune.after"
            + ", and yield the metric after each epoch" * (not found.header.data)
            + "."
        )


def _at_edge(found: Findings) -> Iterator[str]:
    """Looks at the recommended settings, and at each method that helps in its own arm."""
    helping = [arm for arm in found.arms if arm.effect and arm.effect.verdict == "helps"]
    own = {arm.arm: arm.params[arm.arm] for arm in helping if arm.arm in arm.params}
    edges = {
        key: f"{key}={value_text(value)} ({end})"
        for key, value in [*own.items(), *found.best.params.items()]
        if (end := _edge(key, found.header.axes[key], value))
    }
    if edges:
        yield (
            f"Best at the edge of its range: {', '.join(edges.values())}. "
            "Widen the range in params, in a new sweep."
        )


def _edge(key: str, axis: Axis, value: Value) -> str | None:
    """Which end `value` is at, if better values could lie beyond it."""
    setting = setting_of(key, axis)
    numbers = [x for x in axis.values if isinstance(x, int | float)]
    if not isinstance(value, int | float) or (setting.has_off and value == setting.default):
        return None
    if axis.low is not None and axis.high is not None and axis.low <= value <= axis.high:
        scale = math.log if axis.log else float
        low, high = axis.low, axis.high
        place = (scale(value) - scale(low)) / (scale(high) - scale(low))
    elif axis.low is None and len(numbers) > 2:
        low, high = min(numbers), max(numbers)
        place = {low: 0.0, high: 1.0}.get(value, 0.5)
    else:
        return None
    if place >= 1 - _EDGE and high != setting.at_most:
        return "top"
    return "bottom" if place <= _EDGE and low != setting.at_least else None


def _cut_short(found: Findings) -> Iterator[str]:
    curves, limit = found.best.outcome.curves, found.best.params.get("max_epochs")
    if not curves or not curves.epochs or curves.epochs[-1] != limit:
        return
    losses = np.array(curves.validation_loss)
    late = np.array(curves.epochs) > 0.75 * curves.epochs[-1]
    if late.all() or losses[late].min() < (1 - _STILL_IMPROVING) * losses[~late].min():
        yield (
            f"The best trial reached max_epochs={limit} while still improving. "
            "Raise params.max_epochs, in a new sweep."
        )


def _no_overfitting(found: Findings) -> Iterator[str]:
    winner = next((arm.trial for arm in found.arms if arm.arm == BASELINE), None)
    curves: Curves | None = None if winner is None else found.trials[winner].outcome.curves
    if not curves or not curves.epochs:
        return
    train, validation = curves.train_loss[-1], curves.validation_loss[-1]
    if validation - train < _NO_GAP * validation:
        yield (
            f"The baseline does not overfit (training loss {train:.3g}, validation "
            f"{validation:.3g}), so there is little to regularize. Raise params.width or "
            "params.max_epochs."
        )


def _few_test_rows(found: Findings) -> Iterator[str]:
    effects = [arm.effect for arm in found.arms if arm.effect]
    margins = [
        (effect.interval[1] - effect.interval[0]) / 2
        for effect in effects
        if effect.verdict == "unclear" and effect.narrowed_by == "test rows"
    ]
    if not found.header.data or not margins or 2 * len(margins) < len(effects):
        return
    baseline, margin = found.arms[0].test[found.header.metric], float(np.median(margins))
    if margin > _TOO_WIDE * (1 - baseline if found.header.direction == "max" else baseline):
        yield (
            f"The test set is too small to tell: its {found.header.data.rows['test']:,} rows leave "
            f"gains uncertain by about ±{score_text(margin, 2)}. Raise data.split.test, or bring "
            "more rows."
        )
