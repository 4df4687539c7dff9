"""A spec as the ledger stores it, and what differs between that and the one asked for now."""

import copy
import io
import json
from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue
from ruamel.yaml import YAML

from sweeps.records import Header, Params, Status, plain
from sweeps.spec.schema import MAX_LEVELS, SweepSpec

# Budgets may grow, the data is compared by checksum, and the rest does not touch a result.
_FREE = {
    "search.trials",
    "search.time_limit",
    "search.trial_timeout",
    "compare.seeds",
    "compare.margin",
    "data.source",
    "data.test_source",
    "resources.cpus",
    "resources.gpus",
    "resources.wait",
    "resources.checkpoint_every",
    "requirements",
    "storage",
}
_SUBJECT = {
    "data",
    "model",
    "layers",
    "loss",
    "metrics",
    "objective",
    "command",
    "requirements",
    "seed",
}
_ABSENT = object()


def storable(spec: SweepSpec) -> dict[str, JsonValue]:
    """Dump the spec as a sweep file, without `tracking`, whose URI may hold credentials."""
    idle = {"model"} if spec.objective or spec.command else set()
    tree = spec.model_dump(mode="json", exclude={"tracking", *idle}, exclude_none=True)
    return {**tree, "compare": tree.get("compare", False)}


def sweep_yaml(header: Header, status: Status) -> str:
    """Write the sweep file that gives the stored sweep: after --set, with its latest budgets."""
    tree: dict[str, Any] = copy.deepcopy(header.spec)
    tree["search"] = {k: x for k, x in tree["search"].items() if k not in ("trials", "time_limit")}
    if status.budget:
        tree["search"]["trials"] = status.budget
    if status.seeds:
        tree["compare"] |= {"seeds": status.seeds, "margin": status.margin}
    return _as_yaml(tree)


def fixed_yaml(header: Header, params: Params) -> str:
    """Write a sweep file that trains just these `params`, on the stored sweep's data or code."""
    tree: dict[str, Any] = SweepSpec.model_validate(header.spec).model_dump(
        mode="json", exclude_defaults=True, include=_SUBJECT
    )
    search: Any = header.spec["search"]
    judged = {"metric": header.goal.metric, "direction": header.goal.direction}
    judged |= {key: search[key] for key in ("attack", "trial_timeout") if key in search}
    # A list would be read as a choice, so one that is a value goes into a choice of one.
    fixed = {key: [x] if isinstance(x, list) else x for key, x in plain(params).items()}
    name = f"{header.name.encode()[:80].decode(errors='ignore')}-recommended"
    return _as_yaml({"name": name, **tree, "params": fixed, "search": judged, "compare": False})


def _as_yaml(tree: dict[str, Any]) -> str:
    YAML().dump(
        {key: x for key, x in tree.items() if key == "params" or x != {}}, text := io.StringIO()
    )
    return text.getvalue()


def differences(stored: dict[str, JsonValue], asked: SweepSpec) -> list[str]:
    """Describe each key that has changed, in one line."""
    before = storable(SweepSpec.model_validate(stored))
    return list(_compare("", before, storable(asked)))


def _compare(key: str, before: Any, now: Any) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in {**before, **now}:
            inner = f"{key}.{name}" if key else name.replace("overrides", "params")
            yield from _compare(inner, before.get(name, _ABSENT), now.get(name, _ABSENT))
    # Format 1 stored the default of `max_levels`, which now depends on the network.
    elif (key, before, now) == ("data.max_levels", MAX_LEVELS, _ABSENT):
        return
    elif before != now and key not in _FREE:
        was, is_now = ("not given" if x is _ABSENT else json.dumps(x) for x in (before, now))
        yield f"{key}: was {was}, is now {is_now}"
