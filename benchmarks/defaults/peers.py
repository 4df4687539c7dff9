"""The default sweep beside scikit-learn's MLP and gradient boosting, at their defaults.

    python benchmarks/defaults/peers.py DATA

The peers get the inputs and the target as regsweep encodes them, and train on its training and
validation rows together. All three are scored on the same test rows.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import ensemble, metrics, neural_network
from sklearn.exceptions import ConvergenceWarning
from tables import TABLES, plan_of

import sweeps
from sweeps.data.encoding import Encoded

CLASSIFIERS = (neural_network.MLPClassifier, ensemble.HistGradientBoostingClassifier)
REGRESSORS = (neural_network.MLPRegressor, ensemble.HistGradientBoostingRegressor)


def peer(kind: type, split: Encoded) -> dict[str, float]:
    seen, test = (split.train, split.validation), split.test
    x, y = np.concatenate([part.x for part in seen]), np.concatenate([part.y for part in seen])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = kind(random_state=0).fit(x.astype(float), y)
    if not split.target.classes:
        error = metrics.root_mean_squared_error(test.y, model.predict(test.x))
        return {"rmse": split.target.scale * error}
    loss = metrics.log_loss(test.y, model.predict_proba(test.x), labels=model.classes_)
    return {"loss": loss, "accuracy": model.score(test.x, test.y)}


def main(folder: str) -> None:
    print("table, test rows, seconds: regsweep | MLP | gradient boosting")
    for file, (target, *sets) in TABLES.items():
        start = time.perf_counter()
        ours = sweeps.run(Path(folder, file), target=target, overrides=sets).best.test
        seconds, split = time.perf_counter() - start, plan_of(folder, file).training.dataset.main
        peers = [peer(kind, split) for kind in (CLASSIFIERS if "auc" in ours else REGRESSORS)]
        cells = (" ".join(f"{key} {own[key]:.4g}" for key in peers[0]) for own in (ours, *peers))
        print(f"{file}, {len(split.test.y)}, {seconds:.0f}: {' | '.join(cells)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
