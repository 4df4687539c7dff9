"""Gives the warnings for a finished sweep of networks. Each has its remedy, if there is one."""

from collections.abc import Iterator, Mapping

import numpy as np

from sweeps.records import ATTACKED, REFIT, Axis, Conclusion, ScoredRows
from sweeps.records.remedies import with_remedy
from sweeps.records.wording import score_text
from sweeps.verdict import advice
from sweeps.verdict.advice import Findings
from sweeps.verdict.ranges import numbers

_STILL_IMPROVING = 0.02  # The share by which the validation loss fell in the last quarter.
_NO_GAP = 0.1  # The gap between the two losses, as a share of the validation loss.
_TOO_SURE = 0.1  # A share of one over the rows, which is the least error that they can vouch for.
_TOO_WIDE = 0.1  # A share of the baseline's distance from a perfect score.
_USEFUL = 0.99  # A share of the loss of a prediction that ignores the inputs.
_USUAL_RATES = 3e-4, 3e-2
_MOST_HELD_OUT = 0.7


def advise(found: Findings, conclusion: Conclusion, rows: Mapping[str, int]) -> Iterator[str]:
    # After overconfidence, some warnings would blame the columns or ask for a higher rate.
    overconfident = [*_overconfident(found, rows["validation"])]
    yield from overconfident or _learned_nothing(found, conclusion)
    yield from _not_refitted(found)
    if found.header.design.blend and not conclusion.blend:
        yield "No network for the blend completed, so the recommended trial is kept alone."
    yield from advice.many_diverged(found)
    yield from advice.failures(found)
    yield from advice.unstable_winners(found, "lr")
    yield from advice.beyond_limits(found)
    yield from advice.nothing_pruned(found)
    if not overconfident:
        yield from advice.at_edge(found)
        yield from [*_cut_short(found)] or _no_overfitting(found)
    if conclusion.scored:
        yield from _few_test_rows(found, conclusion.scored, rows)


def imbalance(share: float, metric: str, axes: Mapping[str, Axis], can_weigh: bool) -> list[str]:
    """Warn that the metric neglects a class with this `share` of the rows, if it does."""
    if metric not in ("loss", "accuracy", "ece", ATTACKED):
        return []
    adds = can_weigh and "class_weight" not in axes
    text = (
        f"The classes are imbalanced: the smallest has {share:.1%} of the rows, and counts as "
        f"little in the {metric}. If all classes matter equally, judge by balanced accuracy"
        f"{' and try class weights' if adds else ''}:"
    )
    weights = ["params.class_weight=auto"] if adds else []
    return [with_remedy(text, ["search.metric=balanced_accuracy", *weights])]


def _overconfident(found: Findings, rows: int) -> Iterator[str]:
    scores = found.best.outcome.scores
    all_right = found.header.goal.metric == "loss" and scores.get("accuracy") == 1
    if "max_epochs" in found.best.params and all_right and scores["loss"] < _TOO_SURE / rows:
        yield with_remedy(
            f"The best trial gets all {rows:,} validation rows right, so the search favoured "
            "the most confident model, whose probabilities may be too extreme. Label smoothing "
            "keeps them in bounds:",
            [f"params.label_smoothing={min(1 / rows, 0.1):.2g}"],
        )


def _learned_nothing(found: Findings, conclusion: Conclusion) -> Iterator[str]:
    constant_loss = conclusion.reference.get("loss")
    # The verdict is about networks, so a learner in the blend must not hide that they have failed.
    networks = conclusion.blend.networks if conclusion.blend else None
    scores = networks or conclusion.test
    if constant_loss is None or scores["loss"] <= _USEFUL * constant_loss:
        return
    learners_did_better = conclusion.test["loss"] <= _USEFUL * constant_loss
    subject = "network" if learners_did_better else "model"
    text = f"The best {subject} does no better than one that ignores its inputs."
    rates = numbers([trial.params.get("lr") for trial in found.trials])
    if rates and not any(_USUAL_RATES[0] <= rate <= _USUAL_RATES[1] for rate in rates):
        yield with_remedy(f"{text} No trial had a usual learning rate:", ["params.lr=auto"])
    elif learners_did_better:
        yield f"{text} The blend's other learners do, so the verdict says little about this table."
    else:
        yield f"{text} They may say nothing of the target. See `regsweep check`."


def _not_refitted(found: Findings) -> Iterator[str]:
    if REFIT in found.header.design.fixed_methods and REFIT not in found.best.params:
        yield with_remedy(
            "The kept model is not refitted, since `refit` needs early stopping and the best "
            "trial has none. Give every trial a patience:",
            ["params.patience=10"],
        )


def _cut_short(found: Findings) -> Iterator[str]:
    curves = found.best.outcome.curves
    limit = found.best.params.get("max_epochs")
    if not curves or not curves.epochs or curves.epochs[-1] != limit:
        return
    losses = np.array(curves.validation_loss)
    late = np.array(curves.epochs) > 0.75 * curves.epochs[-1]
    if late.all() or losses[late].min() < (1 - _STILL_IMPROVING) * losses[~late].min():
        yield with_remedy(
            f"The best trial reached max_epochs={limit} while still improving. Train for longer:",
            [f"params.max_epochs={3 * int(curves.epochs[-1])}"],
        )


def _no_overfitting(found: Findings) -> Iterator[str]:
    """This has no remedy: where the loss is at the data's noise, a larger network gains nothing."""
    helps = any(result.effect and result.effect.verdict == "helps" for result in found.arms)
    winner = found.arms[0].trial if found.arms else None
    if helps or winner is None:
        return
    curves = found.trials[winner].outcome.curves
    if not curves or not curves.epochs:
        return
    train = curves.train_loss[-1]
    validation = curves.validation_loss[-1]
    if validation - train < _NO_GAP * validation:
        yield (
            f"The baseline does not overfit (training loss {train:.3g}, validation loss "
            f"{validation:.3g}), so regularizers have little to gain with this network and data."
        )


def _few_test_rows(found: Findings, scored: ScoredRows, rows: Mapping[str, int]) -> Iterator[str]:
    goal = found.header.goal
    effects = [result.effect for result in found.arms if result.effect]
    margins = [
        (effect.interval[1] - effect.interval[0]) / 2
        for effect in effects
        if effect.word == "unclear" and effect.narrowed_by == "test rows"
    ]
    if not margins or 2 * len(margins) < len(effects):
        return
    margin = float(np.median(margins))
    allowed = _TOO_WIDE * goal.error(found.arms[0].test[goal.metric])
    if margin <= allowed:
        return
    text = (
        f"There are too few rows to tell much: the {scored.rows:,} that are scored leave each gain "
        f"uncertain by about ±{score_text(margin, 2)}."
    )
    data = found.header.subject.data
    total = sum(rows.values())
    # The intervals narrow with the root of the rows. The estimate is rough, so it is doubled.
    share = 2 * scored.rows * (margin / allowed) ** 2 / total if allowed else 1
    is_drawn = scored.folds == 1 and not (data and " apart" in data.splitting)
    if is_drawn and share + rows["validation"] / total <= _MOST_HELD_OUT:
        yield with_remedy(f"{text} Test on more of them:", [f"data.split.test={share:.2g}"])
    else:
        yield f"{text} Only more data would narrow that much."
