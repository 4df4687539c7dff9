"""The default sweep beside scikit-learn's MLP and gradient boosting, at their defaults.

    python benchmarks/defaults/peers.py DATA

The peers get the inputs and the target as regsweep encodes them, and train on its training and
validation rows together. All are scored on the same test rows.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from scipy import stats
from sklearn import ensemble, neural_network
from sklearn.exceptions import ConvergenceWarning
from tables import TABLES, plan_of

import sweeps
from sweeps.data.arrays import Split
from sweeps.ledger.home import Home
from sweeps.model.kept import KeptModel

CLASSIFIERS = (neural_network.MLPClassifier, ensemble.HistGradientBoostingClassifier)
REGRESSORS = (neural_network.MLPRegressor, ensemble.HistGradientBoostingRegressor)


def peer(kind: type, split: Split) -> np.ndarray:
    """[test rows, outputs]: log-probabilities, or the value."""
    seen = split.train, split.validation
    x, y = np.concatenate([part.x for part in seen]), np.concatenate([part.y for part in seen])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = kind(random_state=0).fit(x.astype(float), y)
    if not split.task.classes:
        return model.predict(split.test.x)[:, None]
    return np.log(model.predict_proba(split.test.x).clip(1e-15))


def kept(name: str, split: Split) -> np.ndarray:
    with KeptModel.load(Home.find(None).existing(name).model).restored() as model:
        return model.predict(torch.from_numpy(split.test.x)).numpy()


def judged(outputs: np.ndarray, split: Split) -> tuple[np.ndarray, str]:
    """Each row's loss, and the scores: loss and accuracy, or RMSE."""
    y = split.test.y
    if not split.task.classes:
        losses = (split.task.scale * (outputs[:, 0] - y)) ** 2
        return losses, f"{losses.mean() ** 0.5:.3g}"
    losses = -outputs[np.arange(len(y)), y]
    return losses, f"{losses.mean():.3f}, {np.mean(outputs.argmax(1) == y):.1%}"


def main(folder: str) -> None:
    print("table | regsweep | MLP | gradient boosting | loss against the MLP's, paired | seconds")
    for file, (target, *sets) in TABLES.items():
        start = time.perf_counter()
        name = sweeps.run(Path(folder, file), target=target, overrides=sets).name
        seconds, split = time.perf_counter() - start, plan_of(folder, file).trainer.dataset.main
        peers = [peer(kind, split) for kind in (CLASSIFIERS if split.task.classes else REGRESSORS)]
        losses, scores = zip(*(judged(x, split) for x in (kept(name, split), *peers)), strict=True)
        low, high = np.array(stats.ttest_rel(*losses[:2]).confidence_interval()) / losses[1].mean()
        print(name, *scores, f"{low:+.0%} to {high:+.0%}", f"{seconds:.0f}", sep=" | ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
