"""The params of a sweep that does not give them, scaled by the size of the data."""

from pydantic import JsonValue

from regmodels.catalogue import SETTINGS, keys_of, unmet
from regmodels.settings import IMAGES, TABLE, Problem
from sweeps.spec.params import default_range

HEADLINE = ("lr", "weight_decay", "dropout", "patience", "ensemble_size")


def batch_size_and_epochs(train_rows: int) -> tuple[int, int]:
    tiers = [(500, 32, 100), (2_000, 64, 100), (8_000, 128, 60), (50_000, 256, 30)]
    for most_rows, batch_size, epochs in tiers:
        if train_rows <= most_rows:
            return batch_size, epochs
    return 512, 15


def implied(problem: Problem, train_rows: int) -> dict[str, JsonValue]:
    """Choose the defaults that follow the data: more rows get larger batches and fewer epochs."""
    batch_size, max_epochs = batch_size_and_epochs(train_rows)
    if problem.model == "cnn":
        batch_size = min(batch_size, 64)
        max_epochs //= 3
    tangents = "transforms" if IMAGES.holds(problem) else "learned"
    return _applicable(
        problem, {"batch_size": batch_size, "max_epochs": max_epochs, "tangents": tangents}
    )


def headline(problem: Problem, train_rows: int) -> dict[str, JsonValue]:
    """Choose the params of a sweep that gives none. On few rows a wider MLP costs little."""
    keys = [*HEADLINE, "neighbours"]
    if problem.auxiliary:
        keys.append("auxiliary_weight")
    params: dict[str, JsonValue] = {"schedule": "cosine", **dict.fromkeys(keys, "auto")}
    if problem.model == "mlp":
        params["width"] = 128 if train_rows <= 2_000 else 64
        params["lr"] = {"min": 1e-3, "max": 0.1, "log": True}
    if problem.model == "mlp" and TABLE.holds(problem):
        waves = waves_for(problem, most=4, features=64)
        params |= {"embedding": "periodic", "embedding_size": waves, "adam_beta2": 0.95}
        # The embedding learns quickly, and a higher rate leaves a network that predicts a constant.
        params["lr"] = {"min": 2e-4, "max": 0.03, "log": True}
    return _applicable(problem, params)


def waves_for(problem: Problem, most: int, features: int) -> int:
    """Choose `embedding_size` so that the waves add about so many `features`, or fewer."""
    return min(round(features / max(len(problem.kinds.numbers), 1)), most)


def written_out(problem: Problem, train_rows: int, every_method: bool) -> dict[str, JsonValue]:
    """Choose the params for `init`. Even `every_method` leaves out those that can do harm."""
    network = _applicable(
        problem, {key: SETTINGS[key].default for key in ("depth", "width", "channels")}
    )
    sized = {key: x for key, x in implied(problem, train_rows).items() if key != "tangents"}
    ranges = {
        key: default_range(SETTINGS[key]) if written == "auto" else written
        for key, written in headline(problem, train_rows).items()
    }
    params = network | sized | ranges
    if every_method:
        for key, setting in SETTINGS.items():
            if setting.has_off and not setting.by_name_only and not unmet(problem, key, "auto"):
                params[key] = "auto"
    return params


def _applicable(problem: Problem, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
    return {key: value for key, value in params.items() if key in keys_of(problem.model)}
