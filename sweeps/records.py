"""What a ledger holds. These models are the stored format: add fields with defaults, drop none."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

Value = bool | int | float | str | None
Params = dict[str, Value]
Scores = dict[str, float]
Point = dict[str, float]

Task = Literal["classification", "regression"]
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


class Curves(Record):
    """The thinned losses of a trial's first member, and the epoch whose weights it kept."""

    epochs: list[float]
    train_loss: list[float]
    validation_loss: list[float]
    kept_epoch: float


class Outcome(Record):
    """What training one set of params gave. `scores` are on validation rows."""

    state: TrialState
    scores: Scores = {}
    curves: Curves | None = None
    epochs: float = 0.0  # summed over the members
    multiplications: int = 0  # to predict one row
    error: str | None = None


class Trial(Record):
    number: int
    arm: str
    wave: int
    pack: int
    params: Params
    point: Point  # the sampler's coordinates
    asked: float  # seconds since 1970
    ended: float | None = None
    value: float | None = None
    outcome: Outcome = Outcome(state="pending")

    @property
    def state(self) -> TrialState:
        return self.outcome.state


class ColumnSummary(Record):
    kind: Literal["number", "category", "dropped"]
    missing: int | None = None
    mean: float | None = None
    levels: int | None = None
    why: str | None = None


class DataSummary(Record):
    """How the data was read and split."""

    source: str
    checksum: str
    target: str
    task: Task
    classes: list[str] | None
    rows: dict[str, int]
    inputs: int
    columns: dict[str, ColumnSummary]
    warnings: list[str]


class Header(Record):
    """Settled when a sweep first starts, and never changed."""

    id: str
    name: str
    created: float
    spec: dict[str, JsonValue]  # the sweep file, after --set
    axes: dict[str, Axis]  # its params, with the defaults of that day
    metric: str
    direction: Direction
    data: DataSummary
    pack_bytes: int
    pack_size: int | None
    versions: dict[str, str]


class Conclusion(Record):
    """What is known once the test rows have been scored."""

    best: int  # a trial number
    test: Scores


class Status(Record):
    state: SweepState
    changed: float
    budget: int | None  # search.trials; None is the whole grid
    planned: int  # trials in all arms, at most
    tracking_uri: str | None = None  # without credentials; None is the embedded store
    error: str | None = None
    conclusion: Conclusion | None = None


def rank(scores: Scores, metric: str, direction: Direction) -> tuple[float, float]:
    """Lower is better. Ties on the metric, common with accuracy, go to the lower loss."""
    return scores[metric] if direction == "min" else -scores[metric], scores["loss"]


def best_trial(trials: Iterable[Trial], metric: str, direction: Direction) -> Trial | None:
    """The complete trial that ranks first, and the earliest of equals."""
    return min(
        (trial for trial in trials if trial.state == "complete"),
        key=lambda trial: (rank(trial.outcome.scores, metric, direction), trial.number),
        default=None,
    )
