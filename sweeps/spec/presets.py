"""The networks that a default sweep of a table offers to its blend, besides its best trials.

The search must train hundreds of networks, so its network is small. These are deeper, and each
suits another kind of table. None is good on all tables: the blend chooses among them.
"""

from regmodels.settings import TABLE, Problem
from sweeps.records import Params
from sweeps.spec.defaults import batch_size_and_epochs, waves_for

_SHARED: Params = {
    "width": 128,
    "depth": 3,
    "embedding": "periodic",
    "schedule": "cosine",
    "adam_beta2": 0.95,
}
# Each has a factor on the default epochs, the most waves for each number, and its other settings.
# The slowest come first, so that workers finish together.
_PRESETS: dict[str, tuple[float, int, Params]] = {
    "fine detail": (
        1.0,
        8,
        {
            "embedding_frequency": 2.0,
            "lr": 5e-3,
            "weight_decay": 0.5,
            "dropout": 0.1,
            "input_lasso": 1e-4,
        },
    ),
    "little noise": (1.5, 4, {"lr": 5e-3, "weight_decay": 0.1}),
    "smooth": (1.5, 0, {"lr": 1e-2, "weight_decay": 0.1, "dropout": 0.05}),
    "few columns": (0.5, 4, {"lr": 1e-2, "weight_decay": 1.0, "dropout": 0.2, "input_lasso": 1e-3}),
    "smooth and noisy": (0.5, 0, {"lr": 3e-3, "weight_decay": 0.3, "dropout": 0.3}),
    "many columns": (
        0.4,
        4,
        {"depth": 2, "lr": 1e-2, "weight_decay": 1.0, "dropout": 0.3, "input_dropout": 0.15},
    ),
}
_MOST_WAVE_FEATURES = 384


def presets(problem: Problem, train_rows: int) -> dict[str, Params]:
    if problem.model != "mlp" or not TABLE.holds(problem):
        return {}
    batch_size, usual_epochs = batch_size_and_epochs(train_rows)
    found = {}
    for name, (factor, waves, settings) in _PRESETS.items():
        epochs = round(factor * usual_epochs)
        sized: Params = {
            "embedding_size": waves_for(problem, waves, _MOST_WAVE_FEATURES),
            "batch_size": batch_size,
            "max_epochs": epochs,
            "patience": max(round(0.4 * epochs), 10),
        }
        found[name] = _SHARED | settings | sized
    return found
