"""What a sweep searches, what it optimizes and what it compares."""

from typing import Literal

from sweeps.records.values import Direction, Params, Record, Scalar, Value

# This method trains on the validation rows, so the search runs without it.
REFIT = "refit"
PATIENCE = "patience"
ENSEMBLE_SIZE = "ensemble_size"
# These reach a script or a function only if it asks for them. Otherwise they are read off its runs.
READOUTS = (PATIENCE, ENSEMBLE_SIZE)
# A gain is negligible within this share of the baseline's error, unless the user sets another.
MARGIN = 0.01
# The fresh seeds of a sweep that does not give `compare.seeds`, unless its networks are cheap.
USUAL_SEEDS = 10
BLEND_FOLDS = 5
_FEW_METHODS = 5


def without_refit(params: Params) -> Params:
    return {key: x for key, x in params.items() if key != REFIT}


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
    values_share: float = 0.2  # The share of a range's coordinate that stands for `values`.
    own: bool = False  # The key means something only to the user's code.
    passed: bool = False  # The key is regsweep's, and the user's code reads it too.
    off: tuple[Value, ...] = ()  # The off value of an own key, if it has one.

    @property
    def scalars(self) -> list[Scalar]:
        """The `values` that are not lists. For a key of regsweep's, that is all of them."""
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
        """The factor that turns a score into one where lower is better."""
        return 1 if self.direction == "min" else -1

    def error(self, score: float) -> float:
        """Return a score's distance from perfect, which is 1 for a share such as accuracy."""
        return 1 - score if self.direction == "max" and 0 <= score <= 1 else abs(score)


class Arm(Record):
    """One search of a comparison. Trials refer to it by `name`, which is also what users see.

    It has no method on (`baseline`), only `method` (`alone`), any of them (`all`), or any but
    `method` (`all_but`).
    """

    name: str
    kind: Literal["baseline", "alone", "all", "all_but"]
    method: str | None = None


BASELINE = Arm(name="baseline", kind="baseline")
ALL = Arm(name="all", kind="all")


class Earlier(Record):
    """A trial of the sweep that this one starts from, with a value for each goal."""

    params: Params
    values: list[float]


class Carried(Record):
    """Settings from an earlier sweep, which an arm tries before any that its sampler proposes."""

    split: int
    arm: str
    params: Params


class Reuse(Record):
    """The earlier sweep whose results stand in for trainings that this one would repeat."""

    name: str
    id: str
    carried: list[Carried]


class BlendPlan(Record):
    """What a blend is made from, besides the search's best trials."""

    trials: int
    presets: dict[str, Params]
    given: list[str]  # The keys that the user set, in which presets follow the recommended trial.
    retrains: bool  # The chosen candidates are trained again with the test rows.
    forward: bool = False  # Each network predicts only later rows than it trains on.
    learners: list[str] = []  # The candidates that are no networks.


class Seeding(Record):
    """How the fresh seeds are spent."""

    default: int = USUAL_SEEDS  # Their number, if `compare.seeds` is not given.
    pools: bool = False  # An ensemble is made of the networks of several of them.
    # The first trial also runs on a second seed, which shows whether the scored rows depend on it.
    probes: bool = False


class Design(Record):
    """The search space and its arms."""

    axes: dict[str, Axis]  # The sweep's params, with the defaults of the day that it began.
    arms: list[Arm]
    methods: Params  # Each swept regularizer, with its off value.
    fixed_methods: list[str]
    splits: int = 1
    earlier: list[Earlier] = []
    reuse: Reuse | None = None
    blend: BlendPlan | None = None  # Without one, the recommended trial is kept.
    judged: Goal | None = None  # `compare.metric`
    seeding: Seeding = Seeding()
    # The trials of one search for all arms, which it has until it is given a size or a budget.
    shared_trials: int | None = None

    @property
    def compares(self) -> bool:
        return len(self.arms) > 1

    @property
    def searched_methods(self) -> list[str]:
        """The swept methods whose values a validation score can choose between."""
        return [key for key in self.methods if key != REFIT]

    def kept_params(self, params: Params) -> Params:
        """Return the params of the model to keep. It is refitted only if `refit` is fixed."""
        return without_refit(params) if REFIT in self.methods else params

    @property
    def repeats_an_arm(self) -> bool:
        """Say whether `all` has nothing to combine, since there is only one method."""
        kinds = [arm.kind for arm in self.arms]
        return kinds == ["baseline", "alone", "all"] and REFIT not in self.methods

    @property
    def searched_arms(self) -> list[Arm]:
        """List the arms to search where there are no finals. The others' winners follow."""
        arms = self.arms[:-1] if self.repeats_an_arm else self.arms
        return [arm for arm in arms if arm.kind != "all_but"]

    def admits(self, arm: Arm, params: Params) -> bool:
        """Say whether these params can be the arm's: one with a method alone needs that on."""
        return arm.kind != "alone" or arm.method in self.switched_on(params)

    def switched_on(self, params: Params) -> Params:
        """Return the swept methods that are on in these params, with their values."""
        return {k: x for k, x in params.items() if k in self.methods and x != self.methods[k]}

    def shown(self, params: Params) -> Params:
        """Choose the params to show: the swept ones and, among many methods, only those on."""
        params = self.kept_params(params)
        swept = {key: x for key, x in params.items() if self.axes[key].swept}
        if len(self.methods) > _FEW_METHODS:
            on = {key: x for key, x in swept.items() if (key, x) not in self.methods.items()}
            return on or swept
        return swept or params
