"""Tells a sweep's result as one story: the settings to use, and then what each method adds."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sweeps.backends.registry import describe
from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Conclusion, Header, Status, Trial
from sweeps.records.wording import score_text, settings_text
from sweeps.report.method_advice import Recommendation
from sweeps.report.sureness import real_gain


@dataclass(frozen=True)
class Story:
    opening: str
    advice: list[str] = field(default_factory=list)  # A sentence for each method, or each group.

    @property
    def text(self) -> str:
        return " ".join([self.opening, *self.advice])


def story(header: Header, status: Status, best: Trial | None) -> Story | None:
    """Tell the story of a finished sweep. Any doubt about the winner comes first."""
    conclusion = status.conclusion
    if conclusion is None or best is None:
        return None
    doubts = [*_two_winners(header, conclusion)]
    compare = status.start.spec.compare
    if not (conclusion.arms and compare):
        return Story(" ".join([*doubts, _without_comparison(header, conclusion)]))
    if obstacle := _obstacle(conclusion):
        return Story(" ".join([*doubts, obstacle]))
    recommendation = Recommendation(header, conclusion, best, compare.margin)
    opening = _opening(header, best, recommendation)
    return Story(" ".join([*doubts, opening]), recommendation.advice())


def story_text(sweep: Snapshot) -> str | None:
    told = story(sweep.header, sweep.status, sweep.best)
    return told.text if told else None


def _two_winners(header: Header, conclusion: Conclusion) -> Iterator[str]:
    if not conclusion.rivals:
        return
    yield "The winner depends on which weights your training keeps."
    for winner in conclusion.rivals:
        swept = {key: x for key, x in winner.params.items() if header.design.axes[key].swept}
        yield (
            f"By the {winner.point} epoch it is trial {winner.trial} ({settings_text(swept)}), "
            f"whose {header.goal.metric} is {score_text(winner.value)}."
        )
    used, other = (winner.point for winner in conclusion.rivals)
    yield f"What follows is by the {used}. For the {other}, add `search: {{score: {other}}}`."


def _obstacle(conclusion: Conclusion) -> str | None:
    if conclusion.ignores_seeds:
        return (
            "There is no verdict, since every seed gave the same scores, and so a gain cannot be "
            "told from luck. Have your training take its seed from regsweep, as {seed} in a "
            "command or as a function's second argument, and fix no seed of its own."
        )
    baseline = conclusion.arms[0]
    if baseline.state != "complete":
        return f"The baseline {baseline.state}, so no gain over it could be measured."
    return None


def _opening(header: Header, best: Trial, recommendation: Recommendation) -> str:
    settings = settings_text(header.design.shown(best.params))
    tested = describe(header).tested
    gain = recommendation.overall
    if not recommendation.on:
        score = score_text(recommendation.baseline)
        return f"Use no regularizer, with {settings}. The baseline's {tested} is {score}."
    if gain is None:
        return f"Use {settings}."
    size = recommendation.size(gain)
    if not gain.use:
        change = f"only match the {tested} of"
        if gain.gain < -recommendation.margin:
            change = f"lose {size} in {tested} against"
        return (
            f"The search favours {settings}. But on fresh seeds these settings {change} no "
            f"regularizer, and {real_gain(gain.chance)}."
        )
    verb = "lower" if header.judged.direction == "min" else "raise"
    text = (
        f"Use {settings}. Against no regularizer, these settings {verb} the {tested} by {size}, "
        f"and {real_gain(gain.chance)}."
    )
    if recommendation.only_together:
        return f"{text} The methods gain only together."
    if recommendation.more_together:
        return f"{text} The methods gain more together than their gains alone add up to."
    return text


def _without_comparison(header: Header, conclusion: Conclusion) -> str:
    metric = header.goal.metric
    words = describe(header)
    if conclusion.value is not None:
        return f"Use trial {conclusion.best}, whose {metric} is {score_text(conclusion.value)}."
    if conclusion.blend and conclusion.blend.is_worse:
        return (
            f"Use trial {conclusion.best}. Its {words.tested} is "
            f"{score_text(conclusion.blend.single[metric])}, against "
            f"{score_text(conclusion.test[metric])} for the blend that is kept."
        )
    kept = "the blend" if conclusion.blend else f"trial {conclusion.best}"
    result = f"Use {kept}. Its {words.tested} is {score_text(conclusion.test[metric])}"
    if metric not in conclusion.reference:
        return f"{result}."
    return f"{result}, against {score_text(conclusion.reference[metric])} for {words.reference}."
