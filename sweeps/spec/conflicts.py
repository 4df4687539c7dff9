"""Keys of a sweep file that are each valid, and do not go together."""

from collections.abc import Iterator

from sweeps.errors import BadKey
from sweeps.spec.schema import SweepSpec


def refuse_conflicts(spec: SweepSpec) -> None:
    for key, found, problem in _conflicts(spec):
        if found:
            raise BadKey(key, problem)


def _conflicts(spec: SweepSpec) -> Iterator[tuple[str, object, str]]:
    search, own_training = spec.search, "`objective` does its own training. Remove one of the two."
    if spec.objective:
        yield "data", spec.data, own_training
        yield "model", spec.model != "mlp", own_training
        yield "layers", spec.layers, own_training
        yield "compare.splits", spec.splits > 1, own_training
        yield "resources.pack_size", spec.resources.pack_size, own_training
        yield "tracking.register", spec.registered_name, "`objective` leaves no model. Remove it."
        yield "params", not (spec.params or spec.overrides), "missing; list the function's keys."
    else:
        yield "data", not spec.data, "missing; add this key, or `objective` for your own function."
        yield "layers", spec.layers and not spec.function, "needs `model: FILE.py:FUNCTION`."
        yield "search.trial_timeout", search.trial_timeout, "needs `objective`. Use max_epochs."
    if search.prune:
        yield "search.prune", spec.model == "tangent_knn", "tangent_knn has no epochs. Remove it."
        yield (
            "search.prune",
            spec.data and spec.data.folds,
            "cannot rank folds. Remove one of them.",
        )
        yield "search.prune", search.metric[1:], "ranks by one metric, and there are several."
    yield "search.warm_start", search.warm_start == spec.name, "is this sweep. Give it a new name."
