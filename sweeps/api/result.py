"""The Python interface gives the result of a sweep as these objects."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweeps.api.writing import exports
from sweeps.api.writing.files import OutputFile
from sweeps.errors import BadInput, DataWarning
from sweeps.ledger.snapshot import ShownState, Snapshot
from sweeps.records import COSTS, Record, Scores, Trial, plain
from sweeps.report.as_json import arm_objects, best_object, sweep_object
from sweeps.report.story import story_text
from sweeps.spec.changes import fixed_yaml
from sweeps.spec.request import read_reading

if TYPE_CHECKING:
    import optuna
    import pandas as pd

    from sweeps.data.new_rows import NewRows


class Best(Record):
    """The trial chosen on validation rows. `test` is None until it has been scored."""

    number: int
    arm: str
    params: dict[str, Any]
    value: float
    test: Scores | None


class Result:
    """A sweep as it stood when `sweeps.run` or `sweeps.load` returned it."""

    def __init__(self, sweep: Snapshot) -> None:
        self._sweep = sweep
        self.name: str = sweep.folder.name
        self.state: ShownState = sweep.state
        self.metric: str = sweep.header.goal.metric
        self.direction: str = sweep.header.goal.direction
        best = best_object(sweep)
        self.best: Best | None = Best(**best) if best else None

    def __repr__(self) -> str:
        return f"<Result {self.name!r}: {self.state}, {len(self._sweep.trials)} trials>"

    def _repr_html_(self) -> str:
        from sweeps.report.html import render_verdict

        return render_verdict(self._sweep)

    @property
    def verdict(self) -> str | None:
        """The settings to use and the advice on each method, once the sweep has finished."""
        return story_text(self._sweep)

    @property
    def warnings(self) -> list[str]:
        return self._sweep.portable.warnings

    @property
    def effects(self) -> "pd.DataFrame":
        """A row for each arm but the baseline: its gain, from `low` to `high`, and its verdict."""
        import pandas as pd

        judged = self._sweep.header.judged.metric
        score = f"test_{judged}" if judged == self.metric else judged
        effects = arm_objects(self._sweep)[1:]
        also = dict.fromkeys(metric for effect in effects for metric in effect.get("also", {}))
        rows = []
        for effect in effects:
            low, high = effect["interval"] or (None, None)
            row = effect | {score: effect["test"].get(judged), "low": low, "high": high}
            row["negligible"] = effect.get("negligible")
            for metric in also:
                row[f"gain_{metric}"] = effect["also"].get(metric, {}).get("gain")
            rows.append(row)
        columns = ["arm", score, "gain", "low", "high", "verdict", "state", "params", "negligible"]
        columns += ["chance", "use"]
        return pd.DataFrame(rows, columns=[*columns, *(f"gain_{metric}" for metric in also)])

    def predict(
        self,
        rows: "NewRows",
        *,
        overrides: Sequence[str] = (),
        keep: str | Sequence[str] = (),
        threshold: float | None = None,
    ) -> "pd.DataFrame":
        """Predict the rows of a data frame, an array or a file with the kept model.

        The columns are those to `keep`, `prediction`, and then each class's probability.
        `overrides` say how to read a file, such as "data.encoding=cp1252". The positive class is
        predicted from the probability `threshold` on.
        After a sweep of a `Dataset`, `rows` is a dataset, a list of items, or one batch's inputs.
        With `data.task: other`, each row's `prediction` is the array of its outputs.
        Rows that are unlike the training rows give a `sweeps.DataWarning`.
        """
        model = self._sweep.model()
        keep = [keep] if isinstance(keep, str) else keep
        from sweeps.model.kept import KeptModel

        reading = read_reading(overrides)
        return KeptModel.load(model).predict(rows, reading, keep, threshold, stacklevel=3)

    @property
    def rows(self) -> "pd.DataFrame":
        """A row for each of the table's: its `part` of the split, and its held-out prediction."""
        import pandas as pd

        return pd.read_parquet(self._sweep.rows_file())

    @property
    def files(self) -> Path | None:
        """The folder with what a script's or a function's recommended trial wrote, if anything."""
        conclusion = self._sweep.conclusion
        return self._sweep.folder.files if conclusion and conclusion.files else None

    def settings(self) -> str:
        """Return a sweep file that trains only the recommended settings."""
        sweep = self._sweep
        best = sweep.best
        if best is None:
            raise BadInput(f"the sweep {self.name!r} has no complete trial yet.")
        text = fixed_yaml(sweep.header, sweep.header.design.kept_params(best.params))
        return (
            f"# The settings of trial {best.number}. Paths are as the sweep was given them.\n{text}"
        )

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML file that needs nothing else."""
        output = OutputFile(Path(path), self._sweep.folder.home)
        from sweeps.report.page import render_report

        output.write(render_report(self._sweep))

    def export(self, folder: str | os.PathLike[str], *, format: str = "mlflow") -> None:
        """Write the kept model into a new folder: as "mlflow", "onnx" or "torch".

        For ONNX, a path that ends in .onnx names the file itself. "torch" gives a safetensors file
        for each network of your own module, with a `sweeps.DataWarning` if the module alone would
        predict otherwise than the kept model.
        """
        if format not in ("mlflow", "onnx", "torch"):
            raise BadInput(f"--format {format}: give mlflow, onnx or torch.")
        caveats = exports.export(self._sweep.model(), Path(folder), format, self._sweep.folder.home)
        for caveat in caveats:
            warnings.warn(caveat, DataWarning, stacklevel=2)

    @property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial: number, arm, state, value, its params and its `val_` scores."""
        return self._table(self._sweep.trials)

    @property
    def pareto(self) -> "pd.DataFrame":
        """The rows of `trials` that are on the Pareto front, in a sweep with several metrics."""
        return self._table(self._sweep.front)

    def _table(self, trials: Sequence[Trial]) -> "pd.DataFrame":
        import pandas as pd

        further = self._sweep.header.goals[1:] if self._sweep.description.counts_costs else []
        costs = [goal.metric for goal in further if goal.metric in COSTS]
        rows = [
            {"number": t.number, "arm": t.arm, "split": t.split, "state": t.state, "value": t.value}
            | plain(t.params)
            | {f"val_{name}": score for name, score in t.outcome.scores.items()}
            | {cost: t.outcome.measured(cost) for cost in costs if t.state == "complete"}
            for t in trials
        ]
        return pd.DataFrame(rows)

    def to_optuna(self, storage: str | None = None) -> "optuna.Study":
        """Convert the trials that have ended into an Optuna study.

        It is in memory, or in a `storage` such as sqlite:///study.db for optuna-dashboard.
        """
        from sweeps.api.writing.studies import write_study

        return write_study(self._sweep, storage)

    def to_dict(self) -> dict[str, Any]:
        """Return what `run --json` and `show --json` print."""
        return sweep_object(self._sweep)
