"""A sweep as its ledger had it at one moment."""

from typing import TYPE_CHECKING, Any

from sweeps.records import Params, Record, Scores, SweepState
from sweeps.store.home import SweepFolder
from sweeps.store.stored import read_sweep

if TYPE_CHECKING:
    import pandas as pd


class Best(Record):
    """The trial chosen on validation rows. `test` is None until the sweep has finished."""

    number: int
    arm: str
    params: Params
    value: float
    test: Scores | None


class Result:
    """Made by `sweeps.run` and `sweeps.load`."""

    def __init__(self, folder: SweepFolder) -> None:
        self._sweep = sweep = read_sweep(folder)
        self.name: str = folder.name
        self.state: SweepState = sweep.state
        self.metric: str = sweep.header.metric
        self.direction: str = sweep.header.direction
        self.best: Best | None = None
        if (best := sweep.best) and best.value is not None:
            test = sweep.conclusion.test if sweep.conclusion else None
            self.best = Best(
                number=best.number, arm=best.arm, params=best.params, value=best.value, test=test
            )

    def __repr__(self) -> str:
        return f"<Result {self.name!r}: {self.state}, {len(self._sweep.trials)} trials>"

    @property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial: number, arm, state, value, its params and its `val_` scores."""
        import pandas as pd

        return pd.DataFrame(
            {"number": t.number, "arm": t.arm, "state": t.state, "value": t.value}
            | t.params
            | {f"val_{name}": score for name, score in t.outcome.scores.items()}
            for t in self._sweep.trials
        )

    def to_dict(self) -> dict[str, Any]:
        """What `run --json` and `show --json` print."""
        sweep, tracked = self._sweep, self._sweep.tracked
        trials = [
            {
                "number": t.number,
                "arm": t.arm,
                "state": t.state,
                "params": t.params,
                "value": t.value,
            }
            | ({"error": t.outcome.error} if t.outcome.error else {})
            for t in sweep.trials
        ]
        return {
            "name": self.name,
            "state": self.state,
            "metric": self.metric,
            "direction": self.direction,
            "error": sweep.status.error,
            "trials": trials,
            "best": self.best.model_dump() if self.best else None,
            "effects": [],
            "mlflow": {
                "tracking_uri": sweep.tracking_uri,
                "experiment_id": tracked.experiment_id if tracked else None,
                "run_id": tracked.run_id if tracked else None,
            },
        }
