"""What a ledger holds. These models are the stored format: add fields with defaults, drop none."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

Value = bool | int | float | str | None
Params = dict[str, Value]
Scores = dict[str, float]
Point = dict[str, float]

BASELINE = "baseline"
ALL = "all"
ALL_BUT = "all_but_"
# It trains on the validation rows, so the search runs without it.
REFIT = "refit"
# The `repeat` of the confirmation that trains the model to keep, where a trial's will not do.
KEPT = -1

Task = Literal["classification", "regression"]
Narrowing = Literal["seeds", "test rows", "splits"]
Direction = Literal["min", "max"]
SweepState = Literal["running", "finished", "interrupted", "failed"]
TrialState = Literal["pending", "complete", "pruned", "diverged", "failed"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class Axis(Record):
    """The values of one key: a range from `low` to `high` if there is one, and `values`."""

    values: tuple[Value, ...] = ()
    low: float | None = None
    high: float | None = None
    log: bool = False
    integer: bool = False
    swept: bool = False
    when: dict[str, tuple[Value, ...]] = {}
    companion_of: str | None = None
    values_share: float = 0.2  # of a range's coordinate, that stands for `values`


class Curves(Record):
    """The thinned losses of a trial's first member, and the epoch whose weights it kept."""

    epochs: list[float]
    train_loss: list[float]
    validation_loss: list[float]
    kept_epoch: float


class Measures(Record):
    """What the methods are for, where the sweep names them."""

    zero_weights: float | None = None
    unused_inputs: list[int] = []
    active_units: float | None = None
    error_correlation: float | None = None


class Outcome(Record):
    """What training one set of params gave. `scores` are on validation rows."""

    state: TrialState
    scores: Scores = {}
    curves: Curves | None = None
    epochs: float = 0.0  # summed over the members
    multiplications: int = 0  # to predict one row
    measures: Measures = Measures()
    notes: list[str] = []
    error: str | None = None


class Trial(Record):
    number: int
    arm: str
    split: int = 0  # which of `compare.splits`
    wave: int
    pack: int
    params: Params
    point: Point  # the sampler's coordinates
    asked: float  # seconds since 1970
    ended: float | None = None
    value: float | None = None
    worker: str | None = None  # the host, node and GPUs that it ran on
    outcome: Outcome = Outcome(state="pending")

    @property
    def state(self) -> TrialState:
        return self.outcome.state


class ColumnSummary(Record):
    kind: Literal["number", "category", "boolean", "date", "dropped"]
    missing: int | None = None
    mean: float | None = None
    levels: int | None = None
    pooled: int | None = None  # rare levels, which share one input
    why: str | None = None


class DataSummary(Record):
    """How the data was read and split."""

    source: str
    checksum: str
    target: str
    task: Task
    classes: list[str] | None
    rows: dict[str, int]
    splitting: str  # how, in a sentence
    unlabelled: int
    input_shape: tuple[int, ...]
    inputs: list[str]  # the column that each input comes from; empty for images
    columns: dict[str, ColumnSummary]
    warnings: list[str]


class Header(Record):
    """Settled when a sweep first starts, and never changed."""

    id: str
    name: str
    created: float
    spec: dict[str, JsonValue]  # the sweep file, after --set
    axes: dict[str, Axis]  # its params, with the defaults of that day
    arms: list[str]
    fixed_methods: list[str]
    splits: int
    folds: int  # 0 without cross-validation
    methods: Params  # each swept regularizer, with its off value
    metric: str
    attack: float | None  # the radius of the attack that is scored
    direction: Direction
    data: DataSummary
    pack_size: int | None
    versions: dict[str, str]


class Confirmation(Record):
    """An arm's winning trial, trained again on one of the fresh seeds that all arms share."""

    number: int
    trial: int
    repeat: int  # which of the fresh seeds, or KEPT
    pack: int
    asked: float
    ended: float | None = None
    outcome: Outcome = Outcome(state="pending")
    test: Scores = {}

    @property
    def state(self) -> TrialState:
        return self.outcome.state


class Gain(Record):
    """A paired difference in the sweep's metric, positive when better."""

    gain: float
    interval: tuple[float, float]
    verdict: Literal["helps", "hurts", "unclear"]
    narrowed_by: Narrowing  # the larger part of its variance


class ArmResult(Record):
    """An arm's winner, with means over the fresh seeds on which it completed."""

    arm: str
    state: TrialState  # complete, or why the arm has no score
    trial: int | None = None
    params: Params = {}
    seeds: int = 0
    validation: Scores = {}
    test: Scores = {}
    epochs: float = 0.0
    passes: float = 0.0  # over the training rows: epochs, times the passes in each step
    multiplications: int = 0
    effect: Gain | None = None  # against the baseline
    left_out: Gain | None = None  # of `all` against this arm, if it leaves one method out


class Diagnostics(Record):
    """The kept model on the test rows."""

    calibration: list[tuple[float, float, int]] = []  # confidence, accuracy and rows of each bin
    confusion: list[tuple[int, int, int]] = []  # true class, predicted class, rows
    residuals: list[tuple[float, float]] = []  # predicted and true value, of a sample of rows


class Conclusion(Record):
    """What is known once the test rows have been scored."""

    best: int  # a trial number
    test: Scores
    reference: Scores  # of the training rows' class shares, or of their mean
    arms: list[ArmResult]  # the baseline first; empty without a comparison
    warnings: list[str]
    diagnostics: Diagnostics


class Status(Record):
    state: SweepState
    changed: float
    budget: int | None  # trials for each arm; None is the whole grid, or all there is time for
    time_limit: float | None = None
    searched: float = 0.0  # seconds, over all starts
    cut: bool = False  # the time limit has set the budget
    seeds: int  # compare.seeds; 0 without a comparison
    planned: int | None  # trials in all arms, at most
    command: str  # that reproduces the sweep
    pack_bytes: int | None = None  # the memory for a pack, settled before the first is cut
    looks: int = 0  # how often a conclusion has been drawn from the test rows
    tracking_uri: str | None = None  # without credentials; None is the embedded store
    register_as: str | None = None
    error: str | None = None
    conclusion: Conclusion | None = None

    def now(self, **changes: object) -> "Status":
        return self.model_copy(update={"changed": time.time(), **changes})


def rank(scores: Scores, metric: str, direction: Direction) -> tuple[float, float]:
    """Lower is better. Ties on the metric, common with accuracy, go to the lower loss."""
    return scores[metric] if direction == "min" else -scores[metric], scores["loss"]


def best_trial(
    trials: Iterable[Trial], metric: str, direction: Direction, split: int = 0
) -> Trial | None:
    """The complete trial that ranks first, and the earliest of equals."""
    return min(
        (trial for trial in trials if trial.state == "complete" and trial.split == split),
        key=lambda trial: (rank(trial.outcome.scores, metric, direction), trial.number),
        default=None,
    )


def winners(trials: Sequence[Trial], header: Header, split: int = 0) -> dict[str, Trial | None]:
    """Each arm's best trial."""
    return {
        arm: best_trial((t for t in trials if t.arm == arm), header.metric, header.direction, split)
        for arm in header.arms
    }


def without_refit(params: Params) -> Params:
    return {key: value for key, value in params.items() if key != REFIT}


def kept_params(trial: Trial, header: Header) -> Params:
    """The model that is kept is refitted only if the key is fixed: no score chooses it."""
    return without_refit(trial.params) if REFIT in header.methods else trial.params
