"""The records that a ledger holds. They are the stored format: a change needs a migration."""

from sweeps.records.conclusion import ArmResult, Conclusion, Diagnostics, Gain, Narrowing
from sweeps.records.design import ALL, BASELINE, REFIT, Arm, Axis, Design, Earlier, Goal
from sweeps.records.header import Header, Status, SweepState
from sweeps.records.subject import Code, ColumnSummary, DataSummary, Subject, TaskName
from sweeps.records.trials import (
    ATTACKED,
    COSTS,
    KEPT,
    SPARSE_UNITS,
    VALUE,
    Confirmation,
    Curves,
    Measures,
    Outcome,
    Trial,
    TrialState,
)
from sweeps.records.values import Direction, Params, Point, Record, Scalar, Scores, Value, plain

__all__ = [
    "ALL",
    "ATTACKED",
    "BASELINE",
    "COSTS",
    "KEPT",
    "REFIT",
    "SPARSE_UNITS",
    "VALUE",
    "Arm",
    "ArmResult",
    "Axis",
    "Code",
    "ColumnSummary",
    "Conclusion",
    "Confirmation",
    "Curves",
    "DataSummary",
    "Design",
    "Diagnostics",
    "Direction",
    "Earlier",
    "Gain",
    "Goal",
    "Header",
    "Measures",
    "Narrowing",
    "Outcome",
    "Params",
    "Point",
    "Record",
    "Scalar",
    "Scores",
    "Status",
    "Subject",
    "SweepState",
    "TaskName",
    "Trial",
    "TrialState",
    "Value",
    "plain",
]
