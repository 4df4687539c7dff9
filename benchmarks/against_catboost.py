"""Compare the model that regsweep keeps with CatBoost's, both at their defaults.

    pip install catboost
    python benchmarks/against_catboost.py FOLDER [--tables NAME...] [--set KEY=VALUE]

`table_folder.py` describes FOLDER. Both learners train on the same two thirds of each table, and
are scored on the other third: by the log loss, or in a regression by the RMSE.
"""

import argparse
import importlib.util
import json
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from processes import REGSWEEP, measure
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from table_folder import Table, list_tables

SEED = 0


@dataclass(frozen=True)
class Holdout:
    """A table in two parts: the rows to learn from, and the rows to predict."""

    train: pd.DataFrame
    test_inputs: pd.DataFrame
    test_targets: pd.Series
    classes: list | None  # sorted, or None in a regression

    def error(self, predictions: np.ndarray) -> float:
        """Score a value for each test row, or probabilities of shape [rows, classes]."""
        if self.classes is None:
            return root_mean_squared_error(self.test_targets, predictions)
        # Probabilities that were rounded for a file no longer add up to one.
        probabilities = predictions / predictions.sum(axis=1, keepdims=True)
        return log_loss(self.test_targets, probabilities, labels=self.classes)


def hold_out_a_third(table: Table) -> Holdout:
    """Hold out the first of three shuffled folds, which are stratified in a classification."""
    rows = pd.read_csv(table.path)
    targets = rows[table.target]
    if table.task == "classification":
        classes = sorted(targets.unique())
        folds = StratifiedKFold(n_splits=3, shuffle=True, random_state=SEED)
    else:
        classes = None
        folds = KFold(n_splits=3, shuffle=True, random_state=SEED)
    train_positions, test_positions = next(folds.split(rows, targets))

    # A fold keeps the file's order, which may be sorted by the target.
    train_positions = np.random.default_rng(SEED).permutation(train_positions)
    test = rows.iloc[test_positions]
    return Holdout(
        train=rows.iloc[train_positions],
        test_inputs=test.drop(columns=table.target),
        test_targets=test[table.target],
        classes=classes,
    )


def predict_with_catboost(table: Table, holdout: Holdout) -> np.ndarray:
    """Train CatBoost with each column of text as a category, and predict the test rows."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    inputs = holdout.train.drop(columns=table.target)
    targets = holdout.train[table.target]
    text_columns = list(inputs.select_dtypes(exclude=["number", "bool"]))

    # CatBoost takes gaps among numbers, but not among categories.
    gap_levels = dict.fromkeys(text_columns, "missing")
    inputs = inputs.fillna(gap_levels)
    test_inputs = holdout.test_inputs.fillna(gap_levels)

    settings = {"cat_features": text_columns, "silent": True, "allow_writing_files": False}
    if holdout.classes is None:
        return CatBoostRegressor(**settings).fit(inputs, targets).predict(test_inputs)
    class_numbers = pd.Categorical(targets, categories=holdout.classes).codes
    return CatBoostClassifier(**settings).fit(inputs, class_numbers).predict_proba(test_inputs)


def predict_with_regsweep(
    table: Table, holdout: Holdout, overrides: list[str]
) -> tuple[np.ndarray, dict, float]:
    """Run a sweep from a new home, and predict the test rows with the model that it keeps.

    Returns the predictions, the sweep's JSON, and the seconds that the two commands took.
    """
    with tempfile.TemporaryDirectory() as folder:
        train_file = Path(folder, "table.csv")
        test_file = Path(folder, "test.csv")
        predictions_file = Path(folder, "predictions.csv")
        holdout.train.to_csv(train_file, index=False)
        holdout.test_inputs.to_csv(test_file, index=False)

        regsweep = [REGSWEEP, "--home", str(Path(folder, "home"))]
        options = ["--target", table.target, "--json", f"--set=data.task={table.task}"]
        options += [f"--set={override}" for override in overrides]
        sweep = measure([*regsweep, "run", str(train_file), *options])
        prediction = measure(
            [*regsweep, "predict", train_file.stem, str(test_file), "-o", str(predictions_file)]
        )
        written = pd.read_csv(predictions_file)

    if holdout.classes is None:
        predictions = written["prediction"]
    else:
        predictions = written[[f"probability_{label}" for label in holdout.classes]]
    return predictions.to_numpy(), json.loads(sweep.output), sweep.seconds + prediction.seconds


def describe_own_scores(table: Table, result: dict) -> str:
    """Say what the sweep reported of its model, from test rows within its two thirds."""
    metric = "rmse" if table.task == "regression" else "loss"
    text = f"the sweep reported {result['best']['test'][metric]:.4g}"
    blend = result.get("blend")
    if blend:
        cost = blend["multiplications"] / blend["single_multiplications"]
        text += f", and {blend['single'][metric]:.4g} for its best trial alone"
        if blend["networks"]:
            text += f", and {blend['networks'][metric]:.4g} for its networks alone"
            share = sum(each["share"] for each in blend["members"] if not each["is_network"])
            text += f"; learners make up {share:.0%} of the blend"
        text += f"; predicting costs {cost:.0f} times as much as with that trial"
    return text


def compare(table: Table, overrides: list[str]) -> float:
    """Print one table's figures, and return regsweep's error as a share of CatBoost's."""
    holdout = hold_out_a_third(table)
    catboost_error = holdout.error(predict_with_catboost(table, holdout))
    predictions, result, seconds = predict_with_regsweep(table, holdout, overrides)
    error = holdout.error(predictions)
    share = error / catboost_error
    print(
        f"{table.name}: {error:.4g} in {seconds:.0f} s, "
        f"which is {share:.2f} of CatBoost's {catboost_error:.6g}"
    )
    print(f"  {describe_own_scores(table, result)}", flush=True)
    return share


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these tables")
    parser.add_argument("--set", action="append", default=[], help="a setting for regsweep")
    options = parser.parse_args()
    tables = list_tables(options.folder, options.tables)
    if importlib.util.find_spec("catboost") is None:
        sys.exit("error: CatBoost is not installed. Run `pip install catboost`.")

    shares = [compare(table, options.set) for table in tables]
    wins = sum(1 for share in shares if share < 1)
    print(
        f"The geometric mean is {statistics.geometric_mean(shares):.2f} of CatBoost's error, "
        f"with {wins} wins in {len(shares)} and {max(shares):.2f} at worst."
    )


if __name__ == "__main__":
    main()
