"""What a script's or a function's predictions are like, as one of its runs has shown."""

from typing import Literal

from sweeps.records.design import Goal
from sweeps.records.values import Record

Part = Literal["validation", "test"]


class Computed(Record):
    """A score that is computed from the predictions for one part's rows."""

    part: Part
    metric: str  # As the task names it.


class Predicted(Record):
    classes: int  # It is 0 in a regression.
    rows: dict[Part, int]
    targets: dict[Part, str]  # The checksum of each part's targets.
    verdict: Computed | None = None  # Without it, the verdict rests on the reported scores.
    judged: Goal | None = None  # It stands in for `compare.metric`.
