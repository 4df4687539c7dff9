"""Run a sweep file with Optuna and plain PyTorch, in one process for each core, with no tracking.

    python benchmarks/baseline.py SWEEP.yaml

It imports nothing of regsweep's, and trains every network from the start, one at a time. It takes
a classification of `digits` or of a CSV file, and the keys that `grid.yaml` and `tpe.yaml` have.
Its split has the shares of regsweep's but may have other rows, so losses compare only roughly.
"""

import itertools
import json
import math
import multiprocessing
import statistics
import sys
from concurrent import futures
from pathlib import Path

import joblib
import optuna
import pandas as pd
import plain
import torch
from ruamel.yaml import YAML
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from torch.nn import functional as F

SEED = 0


def read_table(data: str | dict, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Return the inputs and the labels that a sweep file's `data` names."""
    if data == "digits":
        return load_digits(return_X_y=True, as_frame=True)
    rows = pd.read_csv(folder / data["source"])
    return rows.drop(columns=data["target"]), rows[data["target"]]


def split_rows(inputs: pd.DataFrame, labels: pd.Series) -> list[tuple]:
    """Return standardized training and validation arrays, from a stratified 60/20/20 split."""
    x = pd.get_dummies(inputs).astype("float32")
    y = pd.Categorical(labels).codes.astype("int64")
    x_rest, _, y_rest, _ = train_test_split(x, y, test_size=0.2, stratify=y, random_state=SEED)
    x_train, x_validation, y_train, y_validation = train_test_split(
        x_rest, y_rest, test_size=0.25, stratify=y_rest, random_state=SEED
    )
    scaler = StandardScaler().set_output(transform="pandas").fit(x_train)
    return [
        (scaler.transform(x_train).fillna(0).to_numpy(), y_train),
        (scaler.transform(x_validation).fillna(0).to_numpy(), y_validation),
    ]


def validation_loss(params: dict, parts: list[tuple], classes: int) -> float:
    """Train one trial's ensemble, and return the log loss of its mean probabilities."""
    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    train, validation = [(torch.tensor(x).contiguous(), torch.tensor(y)) for x, y in parts]
    members = [
        plain.train(params, train, validation, classes) for _ in range(params["ensemble_size"])
    ]
    mean = torch.stack(members).logsumexp(0) - math.log(len(members))
    return F.nll_loss(mean, validation[1]).item()


def choices(values: object) -> list:
    """Return the numbers that a key lists, or its one fixed number."""
    return values if isinstance(values, list) else [values]


def suggest(trial: optuna.Trial, space: dict) -> dict:
    params = {}
    for key, values in space.items():
        if isinstance(values, dict):
            low, high = values["min"], values["max"]
            params[key] = trial.suggest_float(key, low, high, log=values.get("log", False))
        else:
            params[key] = trial.suggest_categorical(key, choices(values))
    return params


def make_study(sweep: dict) -> tuple[optuna.Study, int]:
    """Return a study and its number of trials. A grid's points are queued in it."""
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=SEED))
    if sweep["search"].get("sampler") != "grid":
        return study, sweep["search"]["trials"]
    space = sweep["params"]
    points = list(itertools.product(*(choices(values) for values in space.values())))
    for point in points:
        study.enqueue_trial(dict(zip(space, point, strict=True)))
    return study, len(points)


def main(sweep_file: Path) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sweep = YAML(typ="safe").load(sweep_file)
    inputs, labels = read_table(sweep["data"], sweep_file.parent)
    parts = split_rows(inputs, labels)
    study, trials = make_study(sweep)

    cores = joblib.cpu_count()
    running = {}
    # A forked process does not import torch again.
    with futures.ProcessPoolExecutor(cores, multiprocessing.get_context("fork")) as pool:
        for _ in range(trials):
            if len(running) == cores:
                job = next(futures.as_completed(running))
                study.tell(running.pop(job), job.result())
            trial = study.ask()
            params = suggest(trial, sweep["params"])
            running[pool.submit(validation_loss, params, parts, labels.nunique())] = trial
        for job, trial in running.items():
            study.tell(trial, job.result())

    losses = [trial.value for trial in study.trials if trial.value is not None]
    print(json.dumps({"best_val_loss": min(losses), "median_val_loss": statistics.median(losses)}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
