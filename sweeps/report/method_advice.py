"""Advises on each method, in words that agree with the recommended settings.

The validation scores choose the settings, and the fresh seeds judge each method alone. Where the
two differ, the sentence gives the reason.
"""

from collections import defaultdict
from collections.abc import Sequence

from sweeps.records import REFIT, ArmResult, Conclusion, Gain, Header, Trial, identity
from sweeps.records.wording import joined, score_text
from sweeps.report.sureness import chance_in_words, percent_text, real_gain, sureness

# With more methods than this, those that get the same advice share a sentence.
_MOST_APART = 5
_MOST_NAMED = 4
# Below this chance of a real gain, there is evidence that a method gains nothing.
_RULED_OUT = 0.05
_UNLIKELY = 0.33
_LIKELY = 0.66


class Recommendation:
    """Holds the recommended settings beside the gains of a comparison."""

    def __init__(self, header: Header, conclusion: Conclusion, best: Trial, margin: float) -> None:
        """`margin` is `compare.margin`."""
        design = header.design
        params = design.kept_params(best.params)
        self._goal = header.judged
        self.baseline = conclusion.arms[0].test[self._goal.metric]
        self.margin = margin * self._goal.error(self.baseline)
        self._alone = [result for result in conclusion.arms if result.arm.kind == "alone"]
        self.on = [*design.switched_on(params)]
        same = (x.effect for x in conclusion.arms if identity(x.params) == identity(params))
        self.overall = conclusion.overall or next(same, None)
        # The gains of the methods that are on, the largest first.
        measured = [(x.arm.name, x.effect) for x in self._alone if x.effect and self._is_on(x)]
        self._parts = dict(sorted(measured, key=lambda part: -part[1].gain))

    def size(self, gain: Gain) -> str:
        """Write the size of a gain: as a share of a loss, and else in the metric's own units."""
        if self._goal.direction == "min" and self.baseline > 0:
            return percent_text(gain.gain / self.baseline)
        return score_text(abs(gain.gain), 2)

    @property
    def more_together(self) -> bool:
        if not self.overall or self.overall.chance < _LIKELY or len(self._parts) < 2:
            return False
        apart = sum(max(gain.gain, 0) for gain in self._parts.values())
        return self.overall.gain > apart + self.margin

    @property
    def only_together(self) -> bool:
        return self.more_together and all(gain.chance < 0.5 for gain in self._parts.values())

    def advice(self) -> list[str]:
        """Write a sentence for each method, the most useful first."""
        measured = [(result, result.effect) for result in self._alone if result.effect]
        measured.sort(key=lambda pair: (not pair[1].use, not self._is_on(pair[0]), -pair[1].gain))
        groups: dict[str, dict[str, Gain]] = defaultdict(dict)
        sentences = []
        for result, gain in measured:
            lead = self._lead(result, gain)
            if len(measured) > _MOST_APART:
                groups[lead][result.arm.name] = gain
            else:
                sentences.append(self._sentence(lead, {result.arm.name: gain}))
        sentences += [self._sentence(lead, gains) for lead, gains in groups.items()]
        return [*sentences, *self._unmeasured()]

    def _is_on(self, result: ArmResult) -> bool:
        return result.arm.method in self.on

    def _lead(self, result: ArmResult, gain: Gain) -> str:
        """Start a sentence with the advice, and with its reason if the settings seem to differ."""
        if self._is_on(result):
            if not gain.use:
                return self._why_on(gain)
            return "Use {names}" if gain.chance >= _UNLIKELY else "Use {names} if that costs little"
        if gain.use:
            return self._why_off(result, gain)
        if gain.verdict == "hurts" or gain.negligible or gain.chance < _RULED_OUT:
            return "Do without {names}"
        return "It is still open whether {names} would help"

    def _why_on(self, gain: Gain) -> str:
        if self.only_together:
            return "Keep {names}, since the methods gain only together"
        if self.overall and self.overall.use and len(self.on) > 1 and not gain.negligible:
            return "Keep {names}, since the best combination includes {them}"
        return "The settings have {names} on only because the search favoured {them}"

    def _why_off(self, result: ArmResult, gain: Gain) -> str:
        if result.arm.method == REFIT:
            return "Add {names} yourself, since no validation score can choose {them}"
        if gain.chance < _UNLIKELY:
            return "The settings leave {names} off, since there is little to gain"
        if not (self.on and self.overall and self.overall.gain >= gain.gain - self.margin):
            return "The settings leave {names} off only because the search favoured others"
        others = [name for name, part in self._parts.items() if part.chance >= _UNLIKELY][:2]
        if not others:
            return "The settings leave {names} off, since they gain as much without {them}"
        does = "do" if len(others) > 1 else "does"
        named = joined(others).replace("{", "{{").replace("}", "}}")
        return f"The settings leave {{names}} off, since {named} {does} the same job"

    def _sentence(self, lead: str, gains: dict[str, Gain]) -> str:
        if len(gains) == 1:
            ((name, gain),) = gains.items()
            return f"{lead.format(names=name, them='it')}: {self._evidence(gain)}."
        names = [
            f"{name} ({'-' if gain.gain < 0 else '+'}{self.size(gain)}, "
            f"{sureness(gain.chance)}: {chance_in_words(gain.chance)})"
            for name, gain in gains.items()
        ]
        return f"{lead.format(names=_some(names), them='them')}."

    def _evidence(self, gain: Gain) -> str:
        if gain.negligible and gain.verdict == "helps":
            return (
                f"alone it surely helps, but by only {self.size(gain)}, so {real_gain(gain.chance)}"
            )
        if gain.negligible:
            return f"alone it changes next to nothing, and {real_gain(gain.chance)}"
        if gain.gain > 0 and not gain.use:
            return (
                f"its arm gains {self.size(gain)} by other settings, and {real_gain(gain.chance)}"
            )
        verb = "gains" if gain.gain > 0 else "loses"
        return f"alone it {verb} {self.size(gain)}, and {real_gain(gain.chance)}"

    def _unmeasured(self) -> list[str]:
        by_state = defaultdict(list)
        for result in self._alone:
            if not result.effect:
                state = "could not be measured" if result.state == "complete" else result.state
                by_state[state].append(result.arm.name)
        return [f"Training with {_some(names)} {state}." for state, names in by_state.items()]


def _some(names: Sequence[str]) -> str:
    if len(names) <= _MOST_NAMED:
        return joined(names)
    return joined([*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"])
