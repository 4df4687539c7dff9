"""Turns the three differences of a comparison into a gain, an interval and a verdict.

The interval reaches down to the lower of the low ends of the winners' difference and the credit,
and up to the higher of the high ends of the winners' difference and the blame. So it allows for
the search's luck as well as for that of the seeds and rows. `twins.py` defines the three.
"""

import math
from dataclasses import dataclass
from typing import Literal

from sweeps.records import Difference, Gain, Narrowing
from sweeps.records.spec import FRESH_SEEDS
from sweeps.verdict.estimates import Estimate

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Evidence:
    winners: Estimate
    # A twin that was not trained is None. Without it, the method gets no credit, or no blame.
    credit: Estimate | None
    blame: Estimate | None

    @property
    def lows(self) -> list[Estimate]:
        return [self.winners, *filter(None, [self.credit])]

    @property
    def highs(self) -> list[Estimate]:
        return [self.winners, *filter(None, [self.blame])]

    def difference(self, tail: float) -> Difference:
        low = min(each.interval(tail)[0] for each in self.lows)
        high = max(each.interval(tail)[1] for each in self.highs)
        interval = (low if self.credit else min(low, 0), high if self.blame else max(high, 0))
        return Difference(gain=self.winners.gain, interval=interval)

    def in_metric(self, name: str) -> "Evidence":
        gain = self.winners.also[name]
        credit, blame = (x.also.get(name, gain) if x else None for x in (self.credit, self.blame))
        return Evidence(gain, credit, blame)


@dataclass(frozen=True)
class Judge:
    """Judges all gains of one sweep, so that their intervals hold together."""

    gains: int  # The number of intervals that must hold together.
    seeds: int
    rows: int | None  # The rows that are scored, if they are known.
    looks: int = 1  # The verdicts so far, if the earlier ones have steered the spending.

    def difference(self, evidence: Evidence) -> Difference:
        return evidence.difference(self._tail)

    def gain(self, evidence: Evidence, margin: float) -> Gain:
        """Judge the evidence. A gain within `margin` of zero is negligible."""
        whole = self.difference(evidence)
        low, high = whole.interval
        negligible = -margin <= low and high <= margin
        verdict: Literal["helps", "hurts", "unclear"] = "unclear"
        if low > 0:
            verdict = "helps"
        elif high < 0:
            verdict = "hurts"
        return Gain(
            gain=whole.gain,
            interval=whole.interval,
            verdict=verdict,
            chance=min(each.chance_above(margin) for each in evidence.lows),
            use=verdict == "helps" or (not negligible and self._is_better_bet(evidence, margin)),
            narrowed_by=_narrowed_by(evidence.winners),
            negligible=negligible,
            also={
                name: evidence.in_metric(name).difference(self._tail)
                for name in evidence.winners.also
            },
            needs=self._needs(evidence, margin) if verdict == "unclear" and not negligible else {},
        )

    def _is_better_bet(self, evidence: Evidence, margin: float) -> bool:
        """Follow the estimate's sign, unless the twin shows that the method has no part in it."""
        credit = evidence.credit or evidence.winners
        low, high = credit.interval(self._tail)
        equals_twin = -margin <= low <= 0 and high <= margin
        return evidence.winners.gain > 0 and credit.gain > 0 and not equals_twin

    @property
    def _tail(self) -> float:
        """Bonferroni's correction shares the risk between the ends of all intervals and looks."""
        return (1 - CONFIDENCE) / 2 / max(self.gains, 1) / self.looks

    def _needs(self, evidence: Evidence, margin: float) -> dict[Literal["seeds", "rows"], int]:
        """Estimate the seeds or else the rows that would settle a gain that stays as measured."""
        lows, highs = evidence.lows, evidence.highs
        # It is settled once it helps, hurts or is negligible, whichever takes the least narrowing.
        shrink = max(
            self._shrink(lows, 0, 0),
            self._shrink(highs, 1, 0),
            min(self._shrink(lows, 0, -margin), self._shrink(highs, 1, margin)),
        )
        if shrink <= 0:
            return {}
        variance = evidence.winners.variance
        from_seeds = evidence.winners.parts.get("seeds", 0)
        used = evidence.winners.seeds or self.seeds
        room = shrink**2 * variance - (variance - from_seeds)
        if from_seeds and room > 0:
            seeds = _rounded_up(max(used * from_seeds / room, used + 1))
            if seeds <= FRESH_SEEDS or self.rows is None:
                return {"seeds": seeds}
        return {"rows": _rounded_up(self.rows / shrink**2)} if self.rows else {}

    def _shrink(self, estimates: list[Estimate], end: int, bound: float) -> float:
        """Return the factor on their widths that brings one end of all intervals to `bound`."""
        factors = []
        for each in estimates:
            reach = abs(each.interval(self._tail)[end] - each.gain)
            room = bound - each.gain if end else each.gain - bound
            if reach:
                factors.append(room / reach)
            else:
                factors.append(math.inf if room > 0 else 0.0)
        return min(*factors, 1.0)


def _narrowed_by(estimate: Estimate) -> Narrowing:
    """Name the largest part of the variance, without what more of either would shrink."""
    parts = dict(estimate.parts)
    if "seeds" in parts:
        parts["seeds"] -= estimate.in_both
    if "splits" in parts:
        # The spread of the splits is counted in the part of the rows too, so it weighs double.
        parts["splits"] *= 2
    return max(parts, key=lambda part: parts[part])


def _rounded_up(count: float) -> int:
    """Round up to two digits, since the estimate is rough."""
    unit = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return int(math.ceil(count / unit) * unit)
