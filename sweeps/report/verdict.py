"""A conclusion in words and table cells, shared by the terminal, the report and MLflow."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from sweeps.records import ALL, ALL_BUT, BASELINE, REFIT, ArmResult, Conclusion, Gain, Header
from sweeps.records.wording import score_text, settings_text, value_text

_MOST_SETTINGS = 5
# With this, the table fits a narrow terminal and MLflow's pane.
_SETTING_WIDTH = 10


@dataclass(frozen=True)
class ArmRow:
    arm: str
    setting: str
    score: str
    gain: str
    interval: str
    verdict: str
    training: str
    prediction: str
    footnote: str = ""  # a setting that is too long for its cell


def arm_rows(header: Header, conclusion: Conclusion) -> list[ArmRow]:
    """Costs are relative to the first arm that has any: the baseline, unless it diverged."""
    unit = next((arm for arm in conclusion.arms if arm.state == "complete"), None)
    rows = []
    for arm in conclusion.arms:
        if unit is None or arm.state != "complete":
            rows.append(ArmRow(arm.arm, "", "", "", "", arm.state, "", ""))
            continue
        crowded = len(setting := _setting(header, arm)) > _SETTING_WIDTH
        rows.append(
            ArmRow(
                arm.arm,
                "see below" if crowded else setting,
                score_text(arm.test[header.metric]),
                *_gain_cells(conclusion, arm.effect),
                "" if arm.arm == BASELINE else arm.effect.verdict if arm.effect else "unclear",
                _times(arm.passes / unit.passes) if unit.passes else "",
                _times(arm.multiplications / unit.multiplications) if unit.multiplications else "",
                f"{arm.arm} is best at {setting}" if crowded else "",
            )
        )
    return rows


def _times(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 9.95 else f"{ratio:.2g}×"


def _setting(header: Header, arm: ArmResult) -> str:
    if (own := _method(arm)) in arm.params:
        return value_text(arm.params[own])
    on = {k: x for k, x in arm.params.items() if k in header.methods and x != header.methods[k]}
    if arm.arm.startswith(ALL_BUT):
        return f"{len(on)} on"
    return settings_text(on) or "none on"


def _gain_cells(conclusion: Conclusion, gain: Gain | None) -> tuple[str, str]:
    if gain is None:
        return "", ""
    middle, low, high = (signed(conclusion, x) for x in (gain.gain, *gain.interval))
    return middle, f"{low} to {high}"


def signed(conclusion: Conclusion, gain: float) -> str:
    """A gain, to two digits of the typical interval's half-width."""
    margins = [
        (a.effect.interval[1] - a.effect.interval[0]) / 2 for a in conclusion.arms if a.effect
    ]
    decimals = min(max(1 - math.floor(math.log10(statistics.median_low(margins) or 1e-3)), 0), 6)
    return f"{gain:+,.{decimals}f}" if abs(gain) < 1e7 else f"{gain:+.1e}"


def sentence(header: Header, conclusion: Conclusion) -> str:
    """The verdict in one sentence."""
    metric = header.metric
    if not conclusion.arms and conclusion.value is not None:
        return f"The best trial has a {metric} of {score_text(conclusion.value)}."
    if not conclusion.arms:
        return (
            f"The best trial has a test {metric} of {score_text(conclusion.test[metric])}, against "
            f"{score_text(conclusion.reference[metric])} for {reference_name(header)}."
        )
    baseline, *others = conclusion.arms
    if baseline.state != "complete":
        return f"The baseline {baseline.state}, so no gain over it could be measured."
    groups: dict[str, list[str]] = {"helps": [], "hurts": [], "unclear": []}
    for arm in others:
        if not arm.arm.startswith(ALL_BUT):
            word = arm.effect.verdict if arm.effect else arm.state.replace("complete", "unclear")
            groups.setdefault(word, []).append(
                "the best combination" if arm.arm == ALL else arm.arm
            )
    clauses = [_clause(word, names) for word, names in groups.items() if names]
    covering = "" if header.data else ", with intervals that cover seeds only"
    return f"On {header.tested}{covering}, {'; '.join(clauses)}."


def _clause(word: str, names: list[str]) -> str:
    several = len(names) > 1
    subject = f"{', '.join(names[:-1])} and {names[-1]}" if several else names[0]
    if word == "unclear":
        counted = f"{len(names)} arms" if len(names) > _MOST_SETTINGS else subject
        return f"the effect of {counted} is unclear"
    return f"{subject} {word.removesuffix('s') if several else word}"


def choice(header: Header) -> str:
    """The rule by which the best trial is chosen."""
    limits = [
        f"{goal.metric} at {'most' if goal.direction == 'min' else 'least'} {goal.limit:g}"
        for goal in header.further
        if goal.limit is not None
    ]
    return f"by {header.searched}" + f", with {' and '.join(limits)}" * bool(limits)


def reference_name(header: Header) -> str:
    return "the majority class" if header.data and header.data.classes else "the mean"


def doubt(conclusion: Conclusion, arm: ArmResult) -> str | None:
    """What an arm without a clear verdict could hide, and what would settle it."""
    if arm.state != "complete":
        return f"every {'fresh seed' if arm.params else 'trial'} {arm.state}"
    if arm.effect is None:
        return None if arm.arm == BASELINE else "it shares fewer than two seeds with the baseline"
    if arm.effect.verdict != "unclear":
        return None
    low, high = (signed(conclusion, x).lstrip("+-") for x in arm.effect.interval)
    return (
        f"could hide a gain of {high} or a loss of {low}; "
        f"more {arm.effect.narrowed_by} would narrow it"
    )


def left_out(conclusion: Conclusion) -> Iterator[str]:
    """What each method adds to all the others."""
    for arm in conclusion.arms:
        if arm.left_out:
            gain, interval = _gain_cells(conclusion, arm.left_out)
            method = arm.arm.removeprefix(ALL_BUT)
            yield f"{method} added to the others: {gain} ({interval}), {arm.left_out.verdict}"


def bundled_method_notes(header: Header, conclusion: Conclusion) -> Iterator[str]:
    """Arms whose gain includes that of another method, which the baseline lacks."""
    lacking = [key for key in header.fixed_methods if key not in conclusion.arms[0].params]
    for arm in (arm for arm in conclusion.arms[1:] if arm.effect):
        alone = arm.arm != ALL and not arm.arm.startswith(ALL_BUT)
        swept = [k for k, off in header.methods.items() if alone and arm.params.get(k, off) != off]
        if on := [key for key in (*swept, *lacking) if key in arm.params and key != _method(arm)]:
            yield f"the gain of {arm.arm} includes that of {' and '.join(on)}, which comes with it"


def _method(arm: ArmResult) -> str:
    """Each way of refitting has an arm of its own."""
    return REFIT if arm.arm.startswith(REFIT) else arm.arm
