"""How runs on fresh seeds become a difference and its variance."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from sweeps.records import FreshRun, ScoredRows
from sweeps.verdict.estimates import Estimate
from sweeps.verdict.scores import Predictions

# It reads a run's payload, given the run's number.
Payloads = Callable[[int], bytes]
# Each set of params has a name, under which its complete runs are listed.
RunsByName = Mapping[str, Sequence[FreshRun]]


class Scorer(Protocol):
    @property
    def fold_rows(self) -> Sequence[int]:
        """Count the rows of each fold that the seeds take turns at scoring, if they are known."""

    def scored(
        self, run: FreshRun, predictions: Predictions | None, split: int
    ) -> tuple[FreshRun, bytes | None]:
        """Give a run that has ended its `test` scores, and return the payload to store with it."""

    def scored_rows(self, runs: Sequence[FreshRun]) -> ScoredRows | None:
        """Count the rows that these runs score, or return None if they are not known."""

    def differences(
        self, runs: RunsByName, pairs: Sequence[tuple[str, str]], split: int, payloads: Payloads
    ) -> list[Estimate | None]:
        """Measure each pair's first params against its second. None is for no shared seed."""
