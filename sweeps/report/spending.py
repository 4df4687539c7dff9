"""Says what a sweep may spend, what it has spent, and what more would buy."""

import math
from collections.abc import Iterator

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Conclusion
from sweeps.records.spec import SweepSpec
from sweeps.records.wording import counted, duration_text, joined

FURTHER = 30
_MOST_NAMED = 4


def bill_text(most: int | None, spec: SweepSpec, done: int = 0) -> str:
    if most is None:
        return "Only search.time_limit bounds its trainings. To bound them, set budget.trainings."
    time = f" and {duration_text(spec.budget.time)}" if spec.budget.time else ""
    ended = f", of which {done:,} have ended" if done else ""
    return f"The whole sweep takes at most {counted(most, 'training')}{time}{ended}."


def spent(sweep: Snapshot) -> Iterator[str]:
    """List the parts of a sweep's first line that are about its budget."""
    status = sweep.status
    if status.allotment:
        yield f"{sweep.trainings:,} of {counted(status.allotment.trainings, 'training')}"
    if status.spending.repeated:
        yield f"{counted(status.spending.repeated, 'training')} begun again and not charged"
    if status.spending.is_cut:
        yield "cut by budget.time"


def further(sweep: Snapshot, conclusion: Conclusion) -> tuple[str, str] | None:
    """Say what more trainings would probably settle, and give the setting that adds them."""
    status = sweep.status
    assert status.allotment
    results = conclusion.arms[:-1] if sweep.header.design.repeats_an_arm else conclusion.arms
    unclear = {x.arm.name: x for x in results if x.effect and x.effect.word == "unclear"}
    if not unclear:
        return None
    time = status.start.spec.budget.time
    if time and status.spending.is_cut:
        text = f"The time ran out before {_named([*unclear])} could be settled. To go on:"
        return text, f"budget.time={math.ceil(2 * time)}s"
    # The open arms and the baseline share the new trainings.
    prices = {
        name: (x.effect.needs["seeds"] - x.seeds) * (len(unclear) + 1)
        for name, x in unclear.items()
        if x.effect and "seeds" in x.effect.needs
    }
    setting = f"budget.trainings={status.allotment.trainings + FURTHER}"
    opening = f"A further {FURTHER} trainings would"
    if within := [name for name, price in prices.items() if price <= FURTHER]:
        return f"{opening} probably settle {_named(within)}:", setting
    text = f"{opening} narrow the intervals, but probably settle no further arm."
    if prices:
        name = min(prices, key=lambda name: prices[name])
        text += f" About {math.ceil(prices[name] / 10) * 10:,} would settle {name}."
    return f"{text} To add {FURTHER}:", setting


def _named(names: list[str]) -> str:
    named = ["the best combination" if name == "all" else name for name in names]
    return joined(named) if len(named) <= _MOST_NAMED else counted(len(named), "arm")
