"""What stands below the table of arms: what each gain is made of, and what is still in doubt."""

import math
from collections.abc import Iterator

from sweeps.records import (
    ALL,
    BASELINE,
    CALIBRATED_LOSS,
    ArmResult,
    Conclusion,
    Design,
    Difference,
    Gain,
    Header,
)
from sweeps.records.wording import score_text
from sweeps.report.sureness import percent_text
from sweeps.report.verdict import gain_cells, signed

# How much of a gain temperature scaling takes away, and the words for at least that much.
_CALIBRATION = (
    (0.85, "nearly all"),
    (0.6, "most"),
    (0.4, "about half"),
    (0.15, "some"),
    (-math.inf, "next to none"),
)


def explanation(header: Header, conclusion: Conclusion, result: ArmResult) -> str | None:
    """Say in one sentence what a clear gain is made of."""
    gain = result.effect
    baseline = conclusion.arms[0].test
    if not gain or gain.verdict == "unclear" or not gain.also:
        return None
    name = "The best combination" if result.arm == ALL else result.arm.name
    goal = header.judged
    predicted = header.subject.predicted
    measured = predicted.verdict.metric if predicted and predicted.verdict else goal.metric
    verb = "lowers" if gain.gain * goal.sign > 0 else "raises"
    if measured == "loss" and baseline[goal.metric]:
        text = f"{name} {verb} the loss by {percent_text(gain.gain / baseline[goal.metric])}"
        if calibrated := gain.also.get(CALIBRATED_LOSS):
            share = 1 - calibrated.gain / gain.gain
            amount = next(words for least, words in _CALIBRATION if share >= least)
            text += f", {amount} of it calibration"
    else:
        text = f"{name} {verb} {goal.metric} by {score_text(abs(gain.gain), 2)}"
    for metric, difference in gain.also.items():
        if metric not in (measured, CALIBRATED_LOSS):
            text += f"; {_change(metric, difference)}"
    return f"{text}."


def _change(metric: str, difference: Difference) -> str:
    low, high = difference.interval
    size = abs(difference.gain)
    if low <= 0 <= high:
        return f"{metric} shows no clear change"
    amount = f"{100 * size:.1f} points" if metric == "accuracy" else score_text(size, 2)
    return f"{metric} is {'better' if low > 0 else 'worse'} by {amount}"


def also_table(conclusion: Conclusion) -> list[list[str]]:
    """Tabulate the gains in the other metrics, with the headings first. It may be empty."""
    gains = {result.arm.name: result.effect.also for result in conclusion.arms if result.effect}
    metrics = list(dict.fromkeys(metric for also in gains.values() for metric in also))
    columns = [["arm", *gains]]
    for metric in metrics:
        known = [also[metric] for also in gains.values() if metric in also]
        cells = (gain_cells(known, also.get(metric)) for also in gains.values())
        texts = [f"{gain} ({interval})" if gain else "" for gain, interval in cells]
        columns.append([f"gain in {metric.replace('_', ' ')}", *texts])
    return [list(row) for row in zip(*columns, strict=True)] if metrics else []


def scored_rows(conclusion: Conclusion) -> str | None:
    """Say which rows the verdict rests on, if they are not simply the test rows."""
    if not conclusion.scored or conclusion.scored.folds == 1:
        return None
    return (
        f"The verdict rests on {conclusion.scored.rows:,} rows. Each fresh seed is scored on the "
        "test rows or on a third of the training rows, and trains on the rest of both."
    )


def doubt(conclusion: Conclusion, result: ArmResult) -> str | None:
    """Say what an arm without a clear verdict could hide, and what would settle it."""
    if result.state != "complete":
        return f"every {'fresh seed' if result.params else 'trial'} {result.state}"
    if result.arm == BASELINE:
        return None
    gain = result.effect
    if gain is None:
        return "it shares fewer than two seeds with the baseline"
    if gain.negligible:
        return "its effect is negligible, since its whole interval lies within compare.margin"
    if gain.verdict != "unclear":
        return None
    low, high = (signed(conclusion.effects, x).lstrip("+-") for x in gain.interval)
    return f"it may gain up to {high} or lose up to {low}, and {_needs(gain)} would settle it"


def doubts(conclusion: Conclusion, unclear_too: bool = True) -> Iterator[str]:
    """Explain the arms without a clear verdict."""
    for result in conclusion.arms:
        if not unclear_too and result.effect and result.effect.word == "unclear":
            continue
        if text := doubt(conclusion, result):
            yield f"{result.arm.name}: {text}"


def _needs(gain: Gain) -> str:
    if "seeds" in gain.needs:
        return f"about {gain.needs['seeds']:,} seeds"
    if "rows" in gain.needs:
        return f"about {gain.needs['rows']:,} scored rows"
    # The two winners differ by their other settings, and no narrowing would hide that.
    return "more trials"


def left_out(conclusion: Conclusion) -> Iterator[str]:
    """Say what each method adds to all the others."""
    for result in conclusion.arms:
        if added := result.left_out:
            gain, interval = gain_cells(conclusion.effects, added)
            yield f"{result.arm.method} added to the others: {gain} ({interval}), {added.word}"


def bundled_method_notes(design: Design, conclusion: Conclusion) -> Iterator[str]:
    """Name the arms whose gain includes that of another method, which the baseline lacks."""
    lacking = [key for key in design.fixed_methods if key not in conclusion.arms[0].params]
    for result in conclusion.arms:
        if not result.effect:
            continue
        arm = result.arm
        params = result.params
        swept = design.switched_on(params)
        keys = [*swept, *lacking] if arm.kind == "alone" else lacking
        if on := [key for key in keys if key in params and key != arm.method]:
            yield f"the gain of {arm.name} includes that of {' and '.join(on)}, which comes with it"
