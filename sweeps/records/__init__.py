"""The records that a ledger holds. They are the stored format: a change needs a migration."""

from sweeps.records.budget import Allotment, Bill, Spending
from sweeps.records.choice import Choice, Entry
from sweeps.records.conclusion import (
    ArmResult,
    BlendMember,
    BlendResult,
    Conclusion,
    Decision,
    Diagnostics,
    Difference,
    Gain,
    Narrowing,
    Samples,
    ScoredRows,
    Winner,
)
from sweeps.records.design import (
    ALL,
    BASELINE,
    BLEND_FOLDS,
    ENSEMBLE_SIZE,
    MARGIN,
    PATIENCE,
    READOUTS,
    REFIT,
    USUAL_SEEDS,
    Arm,
    Axis,
    BlendPlan,
    Carried,
    Design,
    Earlier,
    Goal,
    Reuse,
    Seeding,
    without_refit,
)
from sweeps.records.fingerprint import Build, Checksums, Fingerprint, RowSample, RowsRead, Sketch
from sweeps.records.header import Header
from sweeps.records.predicted import Computed, Part, Predicted
from sweeps.records.project import Content, Private, Project, ProjectFile
from sweeps.records.runs import BlendRun, FinalRun, FreshRun, KeptRun, RetiredRun, Run
from sweeps.records.status import Packing, Searching, Start, Status, SweepState
from sweeps.records.subject import (
    Choices,
    Code,
    ColumnSummary,
    DataSummary,
    NeededFile,
    Needs,
    Subject,
    TaskName,
)
from sweeps.records.trials import (
    ATTACKED,
    CALIBRATED_LOSS,
    COSTS,
    SKIPPED,
    SPARSE_UNITS,
    VALUE,
    Curves,
    Measures,
    Outcome,
    Trial,
    TrialState,
)
from sweeps.records.values import (
    CurvePoint,
    Direction,
    Params,
    Point,
    Record,
    Scalar,
    Scores,
    Value,
    identity,
    plain,
)
