"""The warnings for a finished sweep of networks. Each names the change to make."""

from collections.abc import Iterator, Mapping

import numpy as np

from sweeps.analysis import advice
from sweeps.analysis.advice import Findings
from sweeps.analysis.effects import error_of
from sweeps.records import REFIT, Conclusion, ScoredRows
from sweeps.records.wording import score_text

_STILL_IMPROVING = 0.02  # The share by which the validation loss fell in the last quarter.
_NO_GAP = 0.1  # The gap between the two losses, as a share of the validation loss.
_TOO_SURE = 0.1  # A share of one over the rows, which is the least error that they can vouch for.
_TOO_WIDE = 0.1  # A share of the baseline's distance from a perfect score.


def advise(found: Findings, conclusion: Conclusion, rows: Mapping[str, int]) -> Iterator[str]:
    # After overconfidence, some warnings would blame the columns or ask for a higher rate.
    overconfident = [*_overconfident(found, rows["validation"])]
    yield from overconfident or _learned_nothing(conclusion)
    yield from _not_refitted(found)
    if found.header.design.blend and not conclusion.blend:
        yield "No candidate for the blend completed, so the recommended trial is kept alone."
    yield from advice.many_diverged(
        found, "Lower the top of params.lr, or of the strengths in the arms that diverged."
    )
    yield from advice.failures(found)
    yield from advice.unstable_winners(found, " Lower the top of params.lr.")
    yield from advice.beyond_limits(found)
    yield from advice.nothing_pruned(found)
    if not overconfident:
        yield from (*advice.at_edge(found), *_cut_short(found), *_no_overfitting(found))
    if conclusion.scored:
        yield from _few_test_rows(found, conclusion.scored)


def _overconfident(found: Findings, rows: int) -> Iterator[str]:
    scores, is_trained = found.best.outcome.scores, "max_epochs" in found.best.params
    all_right = found.header.goal.metric == "loss" and scores.get("accuracy") == 1
    if is_trained and all_right and scores["loss"] < _TOO_SURE / rows:
        yield (
            f"The best trial gets all {rows:,} validation rows right, so the search favoured "
            "the most confident model, whose probabilities may be too extreme. Fix "
            "params.weight_decay at 1 or more, in a new sweep."
        )


def _learned_nothing(conclusion: Conclusion) -> Iterator[str]:
    if conclusion.test["loss"] > 0.99 * conclusion.reference["loss"]:
        yield (
            "The best model does no better than one that ignores its inputs. Check the columns "
            "with `regsweep check`, and try other values of params.lr."
        )


def _not_refitted(found: Findings) -> Iterator[str]:
    if REFIT in found.header.design.fixed_methods and REFIT not in found.best.params:
        yield (
            "The kept model is not refitted, since the best trial has patience off. "
            "Fix params.patience, in a new sweep."
        )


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
    winner = found.arms[0].trial if found.arms else None
    curves = None if winner is None else found.trials[winner].outcome.curves
    if not curves or not curves.epochs:
        return
    train, validation = curves.train_loss[-1], curves.validation_loss[-1]
    if validation - train < _NO_GAP * validation:
        yield (
            f"The baseline does not overfit (training loss {train:.3g}, validation "
            f"{validation:.3g}), so there is little to regularize. Raise params.width or "
            "params.max_epochs."
        )


def _few_test_rows(found: Findings, scored: ScoredRows) -> Iterator[str]:
    effects, goal = [result.effect for result in found.arms if result.effect], found.header.goal
    margins = [
        (effect.interval[1] - effect.interval[0]) / 2
        for effect in effects
        if effect.word == "unclear" and effect.narrowed_by == "test rows"
    ]
    if not margins or 2 * len(margins) < len(effects):
        return
    baseline, margin = found.arms[0].test[goal.metric], float(np.median(margins))
    if margin > _TOO_WIDE * error_of(baseline, goal.direction):
        # Under rotation, a larger test share would score fewer rows than are scored now.
        what, remedy = ("test set", "Raise data.split.test, or bring more rows.")
        if scored.folds > 1:
            what, remedy = ("table", "Bring more rows.")
        elif (data := found.header.subject.data) and " apart" in data.splitting:
            remedy = "Bring more test rows."
        yield (
            f"The {what} is too small to tell: its {scored.rows:,} scored rows leave gains "
            f"uncertain by about ±{score_text(margin, 2)}. {remedy}"
        )
