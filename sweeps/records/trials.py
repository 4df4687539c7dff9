"""The trials of a search, and what a training gives."""

from collections.abc import Iterable
from typing import Literal

from sweeps.records.design import Goal
from sweeps.records.predicted import Predicted
from sweeps.records.values import CurvePoint, Params, Point, Record, Scores

# The metric of a function that returns a bare number.
VALUE = "value"
# The metric that is computed on adversarial inputs.
ATTACKED = "attacked_accuracy"
# The loss after temperature scaling, as the tasks name it. Importing those would load torch.
CALIBRATED_LOSS = "calibrated_loss"
# The methods whose purpose is that few units are active.
SPARSE_UNITS = ("activation_l1", "activation_student_t", "activation_kl", "k_sparse")
# The goals that are not scores, each with the field of an outcome that holds it.
COSTS = {"prediction_cost": "multiplications", "training_cost": "epochs"}

TrialState = Literal["pending", "complete", "pruned", "diverged", "failed"]


class Curves(Record):
    """The thinned losses of a trial's first member, and the epoch whose weights it kept."""

    epochs: list[float]
    train_loss: list[float]
    validation_loss: list[float]
    kept_epoch: float

    @property
    def steps(self) -> list[int]:
        """Whole numbers for MLflow and Optuna: epochs, or thousandths where one has a fraction."""
        scale = 1000 if any(epoch % 1 for epoch in self.epochs) else 1
        return [round(scale * epoch) for epoch in self.epochs]


class Measures(Record):
    """What some methods aim at besides the score. Each is measured if the sweep names them."""

    zero_weights: float | None = None
    unused_inputs: list[int] = []
    active_units: float | None = None
    error_correlation: float | None = None


class Outcome(Record):
    """What training one set of params gave. `scores` are on validation rows.

    While a long training is pending, this has its curves so far.
    """

    state: TrialState
    scores: Scores = {}
    curves: Curves | None = None
    epochs: float = 0.0  # Summed over the members.
    multiplications: int = 0  # The cost of predicting one row.
    measures: Measures = Measures()
    notes: list[str] = []
    error: str | None = None
    rungs: list[float] = []  # The scores that pruning ranked it by. Lower is better.
    series: dict[str, list[tuple[int, float]]] = {}  # What a function yielded, by epoch.
    readings: dict[CurvePoint, Scores] = {}  # Its finite scores at either point of that curve.
    points_past_best: int | None = None  # None if it closed with a score of its own.
    output: str = ""  # What a function printed.
    files: int = 0  # How many files it left in its folder.
    runs: int = 1  # The runs of a script or a function that it averages.
    predicted: Predicted | None = None  # What its predictions are like, if it gave any.
    kept_epochs: list[float] = []  # The epoch that each run of a script kept, or each fold.
    saved: dict[int, float] = {}  # The share of its epochs that each patience would have saved.
    is_skipped: bool = False  # The time was up before it could start. Its state is `pruned`.

    def measured(self, metric: str) -> float:
        """Return a score or a cost by its name. Raises KeyError if it was not measured."""
        is_cost = metric in COSTS and metric not in self.scores
        return getattr(self, COSTS[metric]) if is_cost else self.scores[metric]

    def has_all(self, goals: Iterable[Goal]) -> bool:
        return all(goal.metric in self.scores or goal.metric in COSTS for goal in goals)


SKIPPED = Outcome(state="pruned", is_skipped=True)


class Trial(Record):
    number: int
    arm: str
    split: int = 0  # Which of `compare.splits` it trains on.
    wave: int
    pack: int
    params: Params
    point: Point  # The sampler's coordinates.
    asked: float  # In seconds since 1970.
    ended: float | None = None
    value: float | None = None
    worker: str | None = None  # The host, node and GPUs that it ran on.
    reused: bool = False  # Its outcome was copied from an earlier sweep.
    trainings: int = 1  # What it adds to the bill. Trials that share networks pay for them once.
    is_read_off: bool = False  # The search did not choose it, but added it to one that it chose.
    outcome: Outcome = Outcome(state="pending")

    @property
    def state(self) -> TrialState:
        return self.outcome.state

    @property
    def is_skipped(self) -> bool:
        return self.outcome.is_skipped

    @property
    def charge(self) -> int:
        """The trainings that count towards the budget."""
        return 0 if self.reused or self.is_skipped else self.trainings
