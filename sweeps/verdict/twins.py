"""Twins: one winner's other settings, with the method as the other winner has it.

Two winners differ in a method, and often in other settings too, which the search found partly by
luck. A method that does nothing equals its twin, whatever those settings are.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sweeps.records import ALL, BASELINE, Arm, Design, Entry, Params
from sweeps.spec.space import Space

Pair = tuple[Entry, Entry]  # With the method, and without it.


@dataclass(frozen=True)
class Contrast:
    """The three differences that make one gain. `winners` is the gain itself."""

    winners: Pair
    credit: Pair  # The method is said to help only if it also helps here.
    blame: Pair  # The method is said to hurt only if it also hurts here.

    @property
    def pairs(self) -> tuple[Pair, Pair, Pair]:
        return self.winners, self.credit, self.blame


def contrasted(design: Design) -> list[tuple[Arm, Arm]]:
    """Pair each arm with the baseline, and `all` with each arm that leaves a method out."""
    pairs = [(arm, BASELINE) for arm in design.arms if arm != BASELINE]
    return pairs + [(ALL, arm) for arm in design.arms if arm.kind == "all_but"]


def contrasts(design: Design, winners: Mapping[Arm, Entry]) -> dict[tuple[Arm, Arm], Contrast]:
    return {
        (first, second): _contrast(design, first, second, (winners[first], winners[second]))
        for first, second in contrasted(design)
        if first in winners and second in winners
    }


def _contrast(design: Design, first: Arm, second: Arm, winners: Pair) -> Contrast:
    on, off = winners
    method = first.method if first.kind == "alone" else second.method
    keys = [method] if method else [*design.methods]
    switched_off = Entry(trial=on.trial, params=transplant(design, on.params, off.params, keys))
    switched_on = Entry(trial=on.trial, params=transplant(design, off.params, on.params, keys))
    # A method may need something that the other winner lacks, as `refit` needs `patience`.
    applies = switched_on.params != off.params
    credit = on, switched_off
    return Contrast(winners, credit, blame=(switched_on, off) if applies else credit)


def transplant(design: Design, base: Params, donor: Params, methods: Iterable[str]) -> Params:
    """Return `base` with these methods as `donor` has them, and with the keys that they need."""
    taken = {key: donor.get(key, design.methods[key]) for key in methods}
    companions = {key: x for key, x in donor.items() if design.axes[key].companion_of in taken}
    return Space(design.axes).params({}, donor | design.methods | base | companions | taken)
