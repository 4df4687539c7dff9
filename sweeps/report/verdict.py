"""Puts a conclusion into words and table cells, for the terminal, the report and MLflow."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.backends.registry import describe
from sweeps.records import BASELINE, ArmResult, Conclusion, Design, Difference, Header, Status
from sweeps.records.wording import score_text, settings_text, value_text
from sweeps.report.sureness import chance_text

LEGEND = (
    'An arm is a group of trials: "baseline" uses no method, "all" may use any, and each other '
    "arm uses the one it is named after. Gains are over the baseline, and positive is better."
)
# With this, the table fits a narrow terminal and MLflow's pane.
_SETTING_WIDTH = 10


@dataclass(frozen=True)
class ArmRow:
    arm: str
    verdict: str
    setting: str = ""
    score: str = ""
    gain: str = ""
    interval: str = ""
    chance: str = ""
    probability: float = 0.0  # The chance as a number.
    training: str = ""
    prediction: str = ""
    footnote: str = ""  # A setting that is too long for its cell.


def short_legend(header: Header, status: Status) -> str:
    """Say what `chance` is the chance of."""
    compare = status.start.spec.compare
    assert compare
    if not compare.margin:
        return "The chance is that of any gain over the baseline."
    error = describe(header).tested if header.judged.direction == "min" else "error"
    return (
        f"The chance is that of a real gain, of over {100 * compare.margin:g}% of the baseline's "
        f"{error}."
    )


def arm_rows(header: Header, conclusion: Conclusion) -> list[ArmRow]:
    """Fill the table of arms. Costs are relative to the baseline's, unless it diverged."""
    unit = next((result for result in conclusion.arms if result.state == "complete"), None)
    rows = []
    for result in conclusion.arms:
        name = result.arm.name
        if unit is None or result.state != "complete":
            rows.append(ArmRow(name, verdict=result.state))
            continue
        setting = _setting(header.design, result)
        crowded = len(setting) > _SETTING_WIDTH
        gain, interval = gain_cells(conclusion.effects, result.effect)
        word = result.effect.word if result.effect else "unclear"
        row = ArmRow(
            name,
            verdict="" if result.arm == BASELINE else word,
            setting=_in_brief(header.design, result) if crowded else setting,
            score=score_text(result.test[header.judged.metric]),
            gain=gain,
            interval=interval,
            chance=chance_text(result.effect.chance) if result.effect else "",
            probability=result.effect.chance if result.effect else 0.0,
            training=_times(result.passes, unit.passes),
            prediction=_times(result.multiplications, unit.multiplications),
            footnote=f"{name} is best at {setting}" if crowded else "",
        )
        rows.append(row)
    return rows


def _times(cost: float, unit: float) -> str:
    if not unit:
        return ""
    ratio = cost / unit
    return f"{ratio:.0f}×" if ratio >= 9.95 else f"{ratio:.2g}×"


def _setting(design: Design, result: ArmResult) -> str:
    arm = result.arm
    params = result.params
    if arm.kind == "alone" and arm.method in params:
        return value_text(params[arm.method])
    on = design.switched_on(params)
    if arm.kind == "all_but":
        return f"{len(on)} on"
    return settings_text(on) or "none on"


def _in_brief(design: Design, result: ArmResult) -> str:
    return f"{len(design.switched_on(result.params))} on"


def gain_cells(column: Sequence[Difference], gain: Difference | None) -> tuple[str, str]:
    """Write a gain and its interval, with as many decimals as the others in its `column`."""
    if gain is None:
        return "", ""
    middle, low, high = (signed(column, x) for x in (gain.gain, *gain.interval))
    return middle, f"{low} to {high}"


def signed(column: Sequence[Difference], gain: float) -> str:
    """Write a gain with its sign, to two digits of the typical interval's half-width."""
    margins = [(each.interval[1] - each.interval[0]) / 2 for each in column] or [0.0]
    typical = statistics.median_low(margins) or 1e-3
    decimals = min(max(1 - math.floor(math.log10(typical)), 0), 6)
    return f"{gain:+,.{decimals}f}" if abs(gain) < 1e7 else f"{gain:+.1e}"


def choice(header: Header, conclusion: Conclusion | None) -> str:
    """State the rule by which the best trial is chosen."""
    limits = " and ".join(
        f"{goal.metric} at {'most' if goal.direction == 'min' else 'least'} {goal.limit:g}"
        for goal in header.goals
        if goal.limit is not None
    )
    rule = f"by {describe(header).searched}"
    if conclusion and conclusion.has_finals:
        rule += " in the finals"
    elif conclusion and conclusion.is_modelled:
        rule += ", as a model of all trials predicts it"
    return f"{rule}, with {limits}" if limits else rule
