"""The trainings that follow the search. Each kind has its own payload in the ledger, or none."""

import statistics
from typing import Annotated, Literal

from pydantic import Field

from sweeps.records.trials import Outcome, TrialState
from sweeps.records.values import Params, Record, Scores, identity

# A candidate's networks train on 64% of the rows. With all of them, overfitting sets in later.
_LONGER_ON_ALL_ROWS = 1.25


class _Run(Record):
    trial: int  # The trial that gives it its arm, its split and its methods' strengths.
    params: Params
    # These are set when the run is written to the ledger.
    number: int = 0
    pack: int = 0
    asked: float = 0.0
    ended: float | None = None
    reused: bool = False
    trainings: int = 1
    outcome: Outcome = Outcome(state="pending")

    @property
    def state(self) -> TrialState:
        return self.outcome.state

    @property
    def charge(self) -> int:
        """The trainings that count towards the budget."""
        return 0 if self.reused or self.outcome.is_skipped else self.trainings


class FinalRun(_Run):
    """It is scored on validation rows, and helps to choose an arm's winner."""

    role: Literal["final"] = "final"
    repeat: int  # Which of the finals' seeds.


class FreshRun(_Run):
    """An arm's winner or its twin on a fresh seed. Its payload is its predictions, if it has any.

    A twin has a winner's other settings, with the method switched the other way.
    """

    role: Literal["winner", "twin"]
    repeat: int  # Which of the fresh seeds.
    further: tuple[int, ...] = ()  # The other fresh seeds whose networks are in its ensemble.
    test: Scores = {}  # The scores that the verdict rests on.

    @property
    def repeats(self) -> tuple[int, ...]:
        return self.repeat, *self.further


class KeptRun(_Run):
    """The recommended trial, trained again to be kept. Its payload is its weights or its files."""

    role: Literal["kept"] = "kept"


class BlendRun(_Run):
    """A model for each fold. Its payload is their tensors, and any out-of-fold predictions.

    A `candidate` trains over folds of the training and validation rows. One that is chosen is
    `retrained` with the test rows too, and without folds unless it needs them to stop.
    """

    role: Literal["candidate", "retrained"]
    preset: str | None = None  # The name of a network that is no trial.
    learner: str | None = None  # The name of a candidate that is no network. It has no params.
    epochs: float | None = None  # With this, its networks train without folds, for so long.

    @property
    def name(self) -> str:
        return self.learner or self.preset or f"trial {self.trial}"

    @property
    def settings(self) -> str:
        """A key that is equal for a candidate and for its training on all rows."""
        return self.learner or identity(self.params)

    def on_all_rows(self) -> "BlendRun":
        kept = self.outcome.kept_epochs
        return BlendRun(
            trial=self.trial,
            params=self.params,
            role="retrained",
            preset=self.preset,
            learner=self.learner,
            epochs=_LONGER_ON_ALL_ROWS * statistics.fmean(kept) if kept else None,
        )


class RetiredRun(_Run):
    """It was scored by another procedure than today's, so it is tracked and enters no verdict."""

    role: Literal["retired"] = "retired"
    repeat: int
    test: Scores = {}


Run = Annotated[FinalRun | FreshRun | KeptRun | BlendRun | RetiredRun, Field(discriminator="role")]
