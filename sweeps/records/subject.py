"""What a sweep trains: its data and the user's code."""

from typing import Literal

from pydantic import Field

from sweeps.records.fingerprint import Fingerprint, Sketch
from sweeps.records.predicted import Predicted
from sweeps.records.project import Private
from sweeps.records.values import Record

TaskName = Literal["classification", "regression", "other"]


class NeededFile(Record):
    checksum: str | None = None  # A secret has none.
    stays: Private | Literal["outside"] | None = None  # Why the model holds no copy of it.


class Needs(Record):
    """The files that a model opens or imports. All names start at the folder of its code."""

    files: dict[str, NeededFile] = {}
    modules: dict[str, str] = {}  # The folder that each module was imported from.
    start: str | None = None  # The working folder, if a file is opened by a relative path.
    place: str = ""  # In an export, the last parts of the path that the code's folder had.
    ship: list[str] = []  # `project.ship`, when the files were judged.
    frozen_names: list[str] = []  # The tensors that `build` loads and that are not trained.
    frozen: Sketch | None = None


class Code(Record):
    """The user's functions or script, with the modules beside them that they import."""

    written: str  # As the sweep file names it.
    module: str
    name: str
    files: dict[str, str]
    folder: str  # Where the files were read.
    functions: dict[str, str] = {}  # MODULE:NAME of each function, by its key in the sweep file.
    needs: Needs = Needs()
    withheld: dict[str, Private] = {}  # Private modules, which are stored without their text.
    # For workers on other machines, the project's folder as a zip file. It is never stored.
    project: bytes | None = Field(default=None, exclude=True, repr=False)


class ColumnSummary(Record):
    kind: Literal["number", "category", "boolean", "date", "dropped"]
    missing: int | None = None
    mean: float | None = None
    unit: str | None = None
    levels: int | None = None
    pooled: int | None = None  # The number of rare levels, which share one input.
    why: str | None = None


class Choices(Record):
    """What was decided about a table at the first start. A resumed sweep follows it."""

    codes: list[str] = []  # The columns that are categories for their name, zeros or length.
    zoned: dict[str, bool] = {}  # Whether each column of times names its zone.
    weightless: int = 0  # The rows that are left out, since their weight is 0.
    present_first: list[str] = []  # The labels whose value for "present" sorts first.
    by_value: list[str] = []  # The columns that have no units or codes, so that 01 is 1.
    many_levels: bool = False  # Categories may have further levels, which the network embeds.


class DataSummary(Record):
    """How the data was read and split."""

    source: str
    checksum: str
    target: str
    task: TaskName
    classes: list[str] | None
    rows: dict[str, int]
    splitting: str  # A sentence that says how the rows were split.
    unlabelled: int
    input_shape: tuple[int, ...]
    inputs: list[str]  # The column that each input comes from. Images have none.
    columns: dict[str, ColumnSummary]
    warnings: list[str]
    split_checksum: str | None = None  # The checksum of the row numbers in each part.
    choices: Choices = Choices()
    log_target: bool = False
    targets: int = 1  # With several, `target` lists them.
    weight: str | None = None  # The column of row weights.
    imbalance: float | None = None  # The share of the smallest class, if another is far larger.


class Subject(Record):
    """The backend that trains a sweep, and the inputs that it found at the first start."""

    backend: str
    data: DataSummary | None = None
    code: Code | None = None
    attack: float | None = None  # The radius of the attack that is scored.
    references: dict[str, str] = {}  # The checksum of each model that `tie_to` names.
    compiled: bool = False  # The compiled stepper may train it. Each stepper has its own rounding.
    drives_dropout: bool = False  # `dropout` sets the rate of the module's own dropout layers.
    fingerprint: Fingerprint | None = None  # Only for a user's module or Dataset.
    predicted: Predicted | None = None  # The first run of a script or a function settles this.

    @property
    def warnings(self) -> list[str]:
        return self.data.warnings if self.data else []
