"""What a ledger holds. These models are the stored format: add fields with defaults, drop none."""

import time
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, JsonValue

Scalar = bool | int | float | str | None
# Only a key of the user's own takes a list as its value.
Value = Scalar | tuple[Scalar | tuple[Scalar, ...], ...]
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
# The metric of a function that returns a bare number.
VALUE = "value"
# The methods whose purpose is that few units are active.
SPARSE_UNITS = ("activation_l1", "activation_student_t", "activation_kl", "k_sparse")
# Goals beside the scores, each with its field of an outcome.
COSTS = {"prediction_cost": "multiplications", "training_cost": "epochs"}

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
    step: float | None = None
    swept: bool = False
    when: dict[str, tuple[Value, ...]] = {}
    companion_of: str | None = None
    values_share: float = 0.2  # of a range's coordinate, that stands for `values`
    own: bool = False  # it means something only to the user's code
    passed: bool = False  # the user's code reads it, though it is not their own
    off: tuple[Value, ...] = ()  # the off value of an own key, if it has one

    @property
    def scalars(self) -> list[Scalar]:
        """Its `values` that are not lists: for a key of the catalogue, all."""
        return [x for x in self.values if not isinstance(x, tuple)]

    @property
    def is_continuous(self) -> bool:
        return self.low is not None and not self.integer and not self.step


class Goal(Record):
    """A metric to optimize. The model that is kept should be no worse than `limit` in it."""

    metric: str
    direction: Direction
    limit: float | None = None

    @property
    def sign(self) -> int:
        """Times a score, lower is better."""
        return 1 if self.direction == "min" else -1


class Code(Record):
    """A function of the user's, with the modules beside it that it imports."""

    written: str  # as in the sweep file
    module: str
    name: str
    files: dict[str, str]
    folder: str  # where they were read


class Earlier(Record):
    """A trial of the sweep that this one starts from, with a value for each goal."""

    params: Params
    values: list[float]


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
    rungs: list[float] = []  # what pruning ranked it by, lower being better
    series: dict[str, list[tuple[int, float]]] = {}  # what a function yielded, by epoch, thinned
    output: str = ""  # what a function printed

    def measured(self, metric: str) -> float:
        """Raises KeyError for a metric that it lacks."""
        is_cost = metric in COSTS and metric not in self.scores
        return getattr(self, COSTS[metric]) if is_cost else self.scores[metric]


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
    split_checksum: str | None = None  # of the row numbers in each part


class Header(Record):
    """Settled when a sweep first starts. Only `code` may change, until a trial has completed."""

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
    data: DataSummary | None  # None if the user's function does the training
    versions: dict[str, str]
    further: list[Goal] = []  # after `metric`
    code: Code | None = None
    notes: list[str] = []  # on how it trains and searches
    earlier: list[Earlier] = []
    references: dict[str, str] = {}  # the checksum of each model that `tie_to` names

    @property
    def goals(self) -> list[Goal]:
        return [Goal(metric=self.metric, direction=self.direction), *self.further]

    @property
    def source(self) -> str:
        return self.data.source if self.data else self.code.written if self.code else ""

    @property
    def searched(self) -> str:
        """What to call a trial's value."""
        return f"validation {self.metric}" if self.data else self.metric

    @property
    def tested(self) -> str:
        """What to call the score that a verdict rests on."""
        return f"test {self.metric}" if self.data else self.metric

    @property
    def warnings(self) -> list[str]:
        return self.data.warnings if self.data else []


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
    test: Scores  # for a user's function: means over the fresh seeds, if there were any
    reference: Scores = {}  # of the training rows' class shares, or of their mean
    arms: list[ArmResult] = []  # the baseline first; empty without a comparison
    warnings: list[str] = []
    diagnostics: Diagnostics = Diagnostics()
    value: float | None = None  # the best trial's, where there are no test rows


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


def plain(params: Mapping[str, Value]) -> dict[str, Any]:
    """With lists as lists, as they were written."""

    def listed(value: Value) -> Any:
        return [*map(listed, value)] if isinstance(value, tuple) else value

    return {key: listed(value) for key, value in params.items()}


def without_refit(params: Params) -> Params:
    return {key: value for key, value in params.items() if key != REFIT}


def kept_params(trial: Trial, header: Header) -> Params:
    """The model that is kept is refitted only if the key is fixed: no score chooses it."""
    return without_refit(trial.params) if REFIT in header.methods else trial.params
