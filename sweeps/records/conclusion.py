"""What a finished sweep found."""

from typing import Literal

from sweeps.records.design import Arm
from sweeps.records.trials import TrialState
from sweeps.records.values import CurvePoint, Direction, Params, Record, Scores

Narrowing = Literal["seeds", "test rows", "splits"]


class Difference(Record):
    """A paired difference in one metric, positive when better."""

    gain: float
    interval: tuple[float, float]


class Gain(Difference):
    """The difference in the sweep's metric, and what follows from it."""

    verdict: Literal["helps", "hurts", "unclear"]
    chance: float  # The probability that the true gain exceeds the margin.
    use: bool  # Using the method is the better bet than leaving it out.
    narrowed_by: Narrowing  # The source of the larger part of its variance.
    negligible: bool = False  # The whole interval lies within the margin.
    also: dict[str, Difference] = {}  # The same comparison in other metrics.
    needs: dict[Literal["seeds", "rows"], int] = {}  # About how many would settle an unclear gain.

    @property
    def word(self) -> str:
        """The verdict as tables show it, which tells "no effect" from "cannot tell"."""
        return "negligible" if self.negligible and self.verdict == "unclear" else self.verdict


class ArmResult(Record):
    """An arm's winner, with means over the fresh seeds on which it completed."""

    arm: Arm
    state: TrialState  # Complete, or why the arm has no score.
    trial: int | None = None  # The trial that its strengths come from.
    params: Params = {}  # Its other settings may be those of another arm's trial.
    seeds: int = 0  # Of those in `compare.seeds`.
    further_seeds: int = 0  # Of those that were added to fill the ensembles.
    validation: Scores = {}
    test: Scores = {}
    epochs: float = 0.0
    passes: float = 0.0  # The epochs, times the passes through the network in each step.
    multiplications: int = 0
    effect: Gain | None = None  # Its gain over the baseline.
    left_out: Gain | None = None  # The gain of `all` over this arm, if it leaves one method out.
    behind: Difference | None = None  # The gain of the recommended trial's arm over this one.


class Diagnostics(Record):
    """How the kept model errs on the test rows."""

    calibration: list[tuple[float, float, int]] = []  # Each bin's confidence, accuracy and rows.
    confusion: list[tuple[int, int, int]] = []  # A true class, a predicted class and their rows.
    residuals: list[tuple[float, float]] = []  # The predicted and true values of some rows.


class Decision(Record):
    """When the kept model predicts one label, and how well that does on the test rows."""

    label: str
    threshold: float
    precision: float
    recall: float
    curve: list[tuple[float, float]]  # The recall and the precision at other thresholds.


class BlendMember(Record):
    name: str  # A trial, a preset or a learner.
    params: Params
    share: float
    is_network: bool = True


class BlendResult(Record):
    """The blend that is kept, beside the recommended trial alone."""

    members: list[BlendMember]
    candidates: int
    folds: int
    retrained: bool  # After it was scored, on all rows.
    single: Scores  # The test scores of the recommended trial.
    gain: Difference  # Over that trial, with an interval for the test rows only.
    multiplications: int
    single_multiplications: int
    # The test scores of the blend that the networks alone would make, if it had other candidates.
    networks: Scores | None = None

    @property
    def learners(self) -> list[BlendMember]:
        return [member for member in self.members if not member.is_network]

    @property
    def is_worse(self) -> bool:
        return self.gain.interval[1] < 0


class ScoredRows(Record):
    """The rows that a comparison scores. With several splits, these are the first one's."""

    rows: int
    folds: int  # With more than one, the fresh seeds take turns at scoring them.


class Samples(Record):
    """Repeated final scores, which pair up with those of any sweep that has the same `key`.

    Over rows, each list has the score on the test rows and then on each resample of them. Over
    seeds, it has the score on each fresh seed.
    """

    over: Literal["rows", "seeds"]
    key: str
    units: int  # The independent rows or groups, or the seeds.
    scores: dict[str, list[float]]
    directions: dict[str, Direction]


class Winner(Record):
    """The best trial, if each is scored at this point of its curve."""

    point: CurvePoint
    trial: int
    params: Params
    value: float


class Conclusion(Record):
    """What is known once the test rows have been scored."""

    best: int  # The number of the recommended trial.
    test: Scores  # The kept model's. For a user's function, means over the fresh seeds, if any.
    reference: Scores = {}  # The test scores of a prediction that ignores the inputs.
    arms: list[ArmResult] = []  # The baseline comes first. Without a comparison there are none.
    overall: Gain | None = None  # The gain of the recommended settings over the baseline.
    warnings: list[str] = []
    diagnostics: Diagnostics = Diagnostics()
    value: float | None = None  # The best trial's value, where there are no test rows.
    scored: ScoredRows | None = None
    blend: BlendResult | None = None
    decisions: list[Decision] = []
    peers: dict[str, Scores] = {}  # The test scores of other learners, by their names.
    importances: dict[str, float] = {}  # How much the test loss rises when a column is shuffled.
    samples: Samples | None = None
    has_rows: bool = False  # The sweep's folder has each row's part and held-out prediction.
    files: int = 0  # How many files of the recommended trial the sweep's folder has.
    ensemble: list[str] = []  # If it is an ensemble of runs, the name of each one's folder there.
    saved: dict[int, float] = {}  # The share of its epochs that each patience would have saved.
    rivals: list[Winner] = []  # Both winners, if `search.score` is open and they differ.
    ignores_seeds: bool = False  # The fresh seeds changed nothing, so there is no verdict.
    has_finals: bool = False  # Finals chose the winners, and twins guard their gains.
    is_modelled: bool = False  # A model of the score chose them instead.

    @property
    def effects(self) -> list[Gain]:
        return [result.effect for result in self.arms if result.effect]
